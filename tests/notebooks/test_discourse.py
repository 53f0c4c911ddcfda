import pytest
import torch
from helpers.backbones import FAMILIES
from helpers.notebook_cells import definitions
from helpers.vectors import write_vectors

from ifonly import training
from ifonly.models.batching import collate
from ifonly.models.encoder import Encoder
from ifonly.models.parses import parse
from ifonly.models.vectors import Vocabulary

discourse = definitions("05_discourse_bilstm")
SENTENCES = [
    "If we had left, we would be home, and you would be asleep.",
    "It rained.",
    "Go",
    "I wish it had, he said.",
]
LABELS = [1, 0, 0, 1]


@pytest.mark.parametrize(
    "expected",
    [
        ["If we had left earlier,", "we would have caught the train."],
        ["She bought bread, cheese and figs", "because the guests were early."],
        ["He said nothing,", "but even if he had spoken,", "nobody would have listened."],
        ["However, in the morning, it rained."],
        ["Bread and cheese."],
    ],
)
def test_an_argument_starts_where_both_sides_have_a_verb(expected):
    sentence = " ".join(expected)
    assert discourse.argument_texts(sentence, *parse([sentence])) == expected


def test_arguments_cover_each_sentence_once_within_their_limits(sample):
    for parsed in parse(sample.splits[1].train["sentence"]):
        covered = [token for span in discourse.split_arguments(parsed, most=2, longest=99) for token in span]
        assert covered == list(range(len(parsed.words)))
        assert len(discourse.split_arguments(parsed, most=2)) <= 2
        assert all(0 < len(span) <= 4 for span in discourse.split_arguments(parsed, longest=4))


@pytest.fixture(params=["cnn", "bilstm", *FAMILIES])
def model(request, tiny_backbone, tmp_path):
    training.seed_everything(0)
    if request.param in FAMILIES:
        return discourse.DiscourseTransformer(Encoder(tiny_backbone(request.param)))
    vocabulary = Vocabulary(write_vectors(tmp_path / "v.txt"), SENTENCES, [])
    return (
        definitions("03_cnn_word_vectors").WordCnn(vocabulary)
        if request.param == "cnn"
        else discourse.HierarchicalBiLstm(vocabulary, hidden_size=32)
    )


def test_a_prediction_does_not_depend_on_its_batch(model):
    examples, cpu = model.eval().examples(SENTENCES), torch.device("cpu")
    alone = torch.cat([model(collate([example], cpu)) for example in examples])
    torch.testing.assert_close(model(collate(examples, cpu)), alone, atol=2e-6, rtol=0)


def test_the_model_learns(model):
    training.train(model, [model.examples(SENTENCES, LABELS)] * 40, recipe=training.Recipe(1e-2))
    assert (model.probabilities(SENTENCES) > 0.5).tolist() == LABELS
