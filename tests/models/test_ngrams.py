from helpers.notebook_cells import definitions

from ifonly import models
from ifonly.models import ngrams

classical = definitions("02_classical")


def test_the_commonest_trigrams_are_of_words_and_of_tags():
    sentences = ["We would have won", "They would have won", "Dogs bark"]
    assert models.commonest_trigrams(sentences, count=1) == ["words: would have won", "pos: PRP MD VB"]


def test_the_svm_pre_filter_reads_the_ngrams_that_notebook_02_explains(sample):
    sentences, views = sample.splits[1].dev["sentence"], ["words", "pos", "skeleton"]
    assert ngrams.ngram_features(sentences, views) == classical.ngram_features(sentences, views)
