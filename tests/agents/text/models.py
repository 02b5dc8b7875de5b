"""Tiny Hugging Face models in folders, which need no hub."""

import pytest
import torch

WORDS = ["<s>", "</s>", "<unk>", "The", "movie", "was", "I", "good", "bad"]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """Folders of a random Llama, which puts a start token first, and of a classifier."""
    import tokenizers
    import transformers

    core = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({w: i for i, w in enumerate(WORDS)}, "<unk>")
    )
    core.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    core.post_processor = tokenizers.processors.TemplateProcessing(
        "<s> $A", special_tokens=[("<s>", 0)]
    )
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, bos_token="<s>", eos_token="</s>"
    )
    config = transformers.LlamaConfig(
        vocab_size=12, hidden_size=16, intermediate_size=16, num_hidden_layers=2,
        num_attention_heads=4, num_key_value_heads=2, max_position_embeddings=32,
        initializer_range=0.3, bos_token_id=0, eos_token_id=1, id2label={0: "meh", 1: "POSITIVE"},
    )  # fmt: skip
    torch.manual_seed(0)
    folders = []
    for kind in (transformers.LlamaForCausalLM, transformers.LlamaForSequenceClassification):
        folders.append(str(tmp_path_factory.mktemp("model")))
        kind(config).save_pretrained(folders[-1])
        tokenizer.save_pretrained(folders[-1])
    return folders
