"""Train a tiny detector on four sentences."""

from ifonly.models.detector import Detector
from ifonly.models.encoder import Encoder
from ifonly.training import loop

SENTENCES = [
    "I wish it had rained.",
    "It rained.",
    "If only they had come to see the old mill.",
    "They came.",
]
LABELS = [1, 0, 1, 0]


def trained(backbone, seed=0, epochs=3, score=None, frozen_layers=0):
    loop.seed_everything(seed)
    model = Detector(Encoder(backbone, frozen_layers), "mean")
    recipe = loop.Recipe(3e-3, batch_size=2, seed=seed)
    return model, loop.train(
        model, [model.examples(SENTENCES, LABELS)] * epochs, score and (lambda: score(model)), recipe
    )
