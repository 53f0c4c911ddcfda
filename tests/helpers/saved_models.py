"""A small saved model, sentences for it, and ways to write and inspect model folders."""

from helpers import paths
from ifonly.inference.record import Part, Vote, write_model

YES = "If we had left earlier, we would have caught the train."
# Its weights are random. They happen to flag YES, and not NO.
MODEL = paths.RELEASED / "model"
NO = "We will take the bus if it rains."
GERMAN = "Wenn wir früher losgefahren wären, hätten wir den Zug erreicht."
OF_ALL_LENGTHS = ["Yes.", "Had they  asked, she’d have come. 🙂", "word " * 300 + "end"]


def as_part(folder):
    return Part(folder, "run", {}, {}, "")


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def write_vote(folder, members):
    settings = {
        "detector": {"vote": "hard", "threshold": 0.5},
        "spans": {"no_consequent_threshold": 0.5, "clean_up": "none"},
    }
    write_model(folder, {part: Vote(members, settings[part], "run", {}, {}, "") for part in settings}, "task")


def keep_own_files(folder, *more):
    own = dict.fromkeys(["labels.csv", "spans/notes.txt", "old/head.json", *more], b"mine")
    for name, content in own.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return own
