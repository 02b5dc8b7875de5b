"""Hugging Face tokenisers and classifiers. Importing this loads neither torch nor transformers."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from seqenvs.arrays import Array
from seqenvs.checks import one_of
from seqenvs.errors import InputError
from seqenvs.extras import import_extra
from seqenvs.text.vocabulary import Vocabulary

PREFIX = "hf:"

_ROWS = 64


def load(kind: str, name: str, **options: Any) -> Any:
    """Call `transformers.KIND.from_pretrained` on a name or a folder, running none of its code."""
    transformers = import_extra("transformers", "A Hugging Face model")
    transformers.logging.disable_progress_bar()
    if not os.path.isdir(name) and (os.path.isabs(name) or name.startswith(".")):
        raise InputError(
            f"There is no folder {name}. Give a model's folder, or its name on the hub."
        )
    try:
        return getattr(transformers, kind).from_pretrained(name, trust_remote_code=False, **options)
    except Exception as error:  # The hub's client and each model's loader raise their own kinds.
        cause = str(error).strip().partition("\n")[0][:300]
        raise InputError(
            f"Cannot load {name!r} with {kind}: {cause} Check the name and the connection, or give "
            "a local folder."
        ) from None


def load_model(kind: str, name: str) -> Any:
    """Load safetensors weights as a frozen float32 model, refusing one with parts missing."""
    model, report = load(
        kind, name, use_safetensors=True, dtype="float32", output_loading_info=True
    )
    if report["missing_keys"]:
        raise InputError(
            f"{name!r} has no weights for {min(report['missing_keys'])}, so {kind} would run on "
            "random ones. Choose a model that was trained for this task."
        )
    return model.eval().requires_grad_(False)


class PretrainedVocabulary(Vocabulary):
    """The tokens of a Hugging Face tokeniser. Its end-of-text token is the end token."""

    def __init__(self, name: str) -> None:
        self.name, self.tokenizer = name, load("AutoTokenizer", name)
        self.tokens = tuple(self.tokenizer.convert_ids_to_tokens(range(len(self.tokenizer))))
        self.end, self.unknown, self.separator = self.tokenizer.eos_token_id, None, ""
        # Some models expect a start token before every text.
        self._opening = [
            id for id in self.tokenizer.encode("")[:1] if id == self.tokenizer.bos_token_id
        ]

    def encode(self, text: str | Sequence[str]) -> list[int]:
        if not isinstance(text, str):
            return self.tokenizer.convert_tokens_to_ids(list(text))
        ids = self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)
        return self._opening + ids

    def decode(self, ids: Iterable[int]) -> str:
        return self.tokenizer.decode(
            [id for id in ids if 0 <= id != self.end and id not in self._opening]
        )


class Classifier:
    """A scorer: the probability that a Hugging Face sequence classifier gives to one label.

    Args:
        name: The model's name on the hub, or its folder.
        vocabulary: Turns the env's ids into the text that the model reads.
        label: One of its labels, in any letter case. By default "positive", or the only one.
    """

    def __init__(self, name: str, vocabulary: Vocabulary, label: str | None = None) -> None:
        self.name, self.vocabulary = name, vocabulary
        self.model = load_model("AutoModelForSequenceClassification", name)
        self.tokenizer, config = load("AutoTokenizer", name), self.model.config
        labels = {text.lower(): int(index) for index, text in config.id2label.items()}
        wanted = label or (next(iter(labels)) if len(labels) == 1 else "positive")
        self.label = labels[one_of(f"The label for {name}", wanted.lower(), labels)]
        self._is_exclusive = len(labels) > 1 and config.problem_type != "multi_label_classification"
        self._limit = min(
            self.tokenizer.model_max_length, getattr(config, "max_position_embeddings", np.inf)
        )

    def __call__(self, tokens: Array, lengths: Array) -> Array:
        scores = self.judge(self.vocabulary.texts(tokens, lengths))
        return scores.cpu().numpy() if isinstance(tokens, np.ndarray) else scores

    def judge(self, texts: list[str]) -> Any:
        """Return a tensor of each text's probability."""
        import torch

        # Without a padding token, texts of different lengths cannot share a batch.
        pads = None not in (self.tokenizer.pad_token, self.model.config.pad_token_id)
        rows, scores = _ROWS if pads else 1, []
        for at in range(0, len(texts), rows):
            inputs = self.tokenizer(
                texts[at : at + rows], padding=pads, return_tensors="pt", verbose=False
            )
            if (longest := inputs["input_ids"].shape[1]) > self._limit:
                raise InputError(
                    f"{self.name} reads {self._limit} tokens at most, but a sequence has "
                    f"{longest}. Nothing is ever cut, so use shorter prompts or a lower max_length."
                )
            with torch.no_grad():
                logits = self.model(**inputs.to(self.model.device)).logits.double()
            scores.append(logits.softmax(-1) if self._is_exclusive else logits.sigmoid())
        return torch.cat(scores)[:, self.label]

    def to(self, device: Any) -> Classifier:
        """Return a copy whose model is on a torch device."""
        if str(self.model.device) == str(device):
            return self
        moved = copy.copy(self)
        moved.model = copy.deepcopy(self.model).to(device)
        return moved
