import os
import shutil

import onnx
import pytest

from ifonly.inference.exported import GraphDetector, GraphPointers


def test_both_halves_in_int8_are_made_again_if_one_is_damaged_or_outdated(with_exit, tmp_path):
    def cut_off(path):
        os.truncate(path, 100)

    def outdate(path):
        graph = onnx.load(path, load_external_data=False)
        graph.model_version = 0
        path.write_bytes(graph.SerializeToString())

    folder = shutil.copytree(with_exit[1], tmp_path / "part")
    GraphDetector(folder, int8=True)
    for path, spoil in ((folder / "exit.onnx", cut_off), (folder / "int8.onnx", outdate)):
        whole = path.read_bytes()
        spoil(path)
        GraphDetector(folder, int8=True)
        assert path.read_bytes() == whole


@pytest.mark.parametrize(("lead", "is_kept"), [(2.0, True), (0.1, False)])
def test_spans_from_int8_are_kept_only_if_they_are_no_close_call(with_exit, lead, is_kept):
    pointers, sentence = GraphPointers(with_exit[1]), "If we had left, we would have won."
    detections = GraphDetector(with_exit[1], int8=True).detect([sentence])
    logits = detections[0].span_logits[0].logits
    logits[:] = 0
    logits[range(4), [1, 3, 6, 8]] = 20
    logits[1, 4] = 20 - lead
    assert (pointers.candidates([sentence], detections) != pointers.candidates([sentence])) == is_kept
