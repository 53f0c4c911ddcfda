"""Copy the model that `./run_all.sh shipped` trained into the package, as `base`.

Git keeps every version of the weights, so commit them only when they are final. Then run
benchmarks/shipped.py, and put its figures in the model's card, which this script keeps as it is.
"""

import argparse
import shutil
from pathlib import Path

from ifonly import places
from ifonly.files import staged_folder, write_record
from ifonly.fitting.acceleration import accelerate
from ifonly.model.record import DEFAULT_SHIPPED, FORMAT_VERSION, RECORD, read_model_record
from ifonly.training.parts import JOINT

DESCRIPTION = "the SemEval-2020 Task 5 data and model-labelled ordinary text"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path, nargs="?", default=places.outputs_dir() / "shipped" / "model")
    source, target = parser.parse_args().model, places.SHIPPED / DEFAULT_SHIPPED
    record = read_model_record(source)
    if record["data"] != "task" or not record.get("joint"):
        parser.error(f"{source} is not a joint model of the task's data.")
    with staged_folder(target) as draft:
        shutil.copytree(source / JOINT, draft / JOINT)
        write_record(draft / RECORD, FORMAT_VERSION, record | {"description": DESCRIPTION})
        accelerate(draft, print)
        if (target / "README.md").is_file():
            shutil.copy(target / "README.md", draft)
    print(f"Wrote {places.shown(target)}")


if __name__ == "__main__":
    main()
