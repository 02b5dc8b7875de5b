"""Token generation: the rules, vocabularies, corpora, scorers and measures of text."""

from seqenvs.text.metrics import bleu, self_bleu
from seqenvs.text.pretrained import Classifier
from seqenvs.text.reading import read_corpus
from seqenvs.text.rules import TokenGen
from seqenvs.text.vocabulary import Vocabulary

__all__ = ["Classifier", "TokenGen", "Vocabulary", "bleu", "read_corpus", "self_bleu"]
