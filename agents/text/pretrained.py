"""A Hugging Face causal language model as a policy for `TokenGen-v0`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import torch
from gymnasium import spaces
from torch import Tensor, nn

from seqenvs.checks import whole_number
from seqenvs.errors import InputError
from seqenvs.text.extra import extra
from seqenvs.text.pretrained import load, load_model

from ..catalog import register_policy
from ..policies import Network, Observation, SequencePolicy
from ..rollout import Trajectory
from .policy import right_aligned, vocabulary_size

GENERATOR = "distilbert/distilgpt2"


class PretrainedNetwork(Network):
    """Tunes a model's last blocks. A checkpoint holds those alone, and the model's name.

    Its memory is the attention mask and the key-value cache. Dropout is always off.

    Args:
        observation_space: That of `TokenGen-v0` with `vocabulary="hf:MODEL"`.
        model: A name on the hub, or a folder.
        tuned_blocks: How many of the last blocks to train.
    """

    model: Any

    def __init__(
        self, observation_space: spaces.Dict, model: str = GENERATOR, tuned_blocks: int = 1
    ) -> None:
        super().__init__()
        self.size, self.name = vocabulary_size(observation_space, "PretrainedPolicy"), model
        self.tokenizer = load("AutoTokenizer", model)
        if len(self.tokenizer) != self.size:
            raise InputError(
                f"{model} has {len(self.tokenizer):,} tokens, but the env has {self.size:,}. Make "
                f"the env with vocabulary='hf:{model}'."
            )
        # Not a submodule, so that its frozen weights stay out of checkpoints.
        self.__dict__["model"] = load_model("AutoModelForCausalLM", model)
        config = self.model.config.get_text_config()
        needed = sum((observation_space[key].shape or (0,))[0] for key in ("prompt", "tokens"))
        if needed > getattr(config, "max_position_embeddings", needed):
            raise InputError(
                f"{model} reads {config.max_position_embeddings:,} tokens at most, but a prompt "
                f"and max_length make {needed:,}. Nothing is ever cut, so shorten either."
            )
        lists = (part for part in self.model.modules() if isinstance(part, nn.ModuleList))
        blocks = max(lists, key=lambda part: sum(weight.numel() for weight in part.parameters()))
        tuned = blocks[-whole_number("tuned_blocks", tuned_blocks, 1, len(blocks)) :]
        self.tuned = nn.ParameterList(tuned.requires_grad_().parameters())
        self.critic = nn.Linear(self.model.get_output_embeddings().weight.shape[1], 1)
        nn.init.zeros_(self.critic.weight)
        starts = self.tokenizer.bos_token_id, self.tokenizer.eos_token_id, 0
        self.start = next(token for token in starts if token is not None)

    def encode(self, observation: Observation) -> Tensor:
        """The cache is the prompt, with the start token in place of an empty one."""
        prompt = observation["prompt"].long().clone()
        prompt[:, -1] = torch.where(prompt[:, -1] < 0, self.start, prompt[:, -1])
        return prompt

    def step(self, cache: Tensor, memory: Any, observation: Observation) -> tuple[Tensor, Any]:
        shape, past = (
            observation["length"].shape[:2],
            extra("transformers", "Tuning").DynamicCache(),
        )
        if memory is None:
            tokens = self._so_far(cache, observation)
            present = tokens >= 0
        else:
            present, *parts = (part.flatten(0, 1) for part in memory)
            for layer, pair in enumerate(zip(parts[::2], parts[1::2], strict=True)):
                past.update(*pair, layer)
            tokens = (
                observation["tokens"]
                .gather(-1, observation["length"].long() - 1)
                .flatten(0, 1)
                .long()
            )
            present = torch.cat([present, torch.ones_like(present[:, :1])], dim=1)
        logits = self._run(tokens, present, 1, past_key_values=past, use_cache=True).logits
        kept = [present, *(part for layer in past.layers for part in (layer.keys, layer.values))]
        return logits[:, -1, : self.size].unflatten(0, shape), tuple(
            part.unflatten(0, shape) for part in kept
        )

    def score(self, cache: Tensor, trajectory: Trajectory) -> Tensor:
        actions = trajectory.actions
        prompts = cache.repeat_interleave(actions.shape[1], dim=0)
        tokens = torch.cat([prompts, actions.flatten(0, 1)[:, :-1]], dim=1)
        logits = self._run(tokens, tokens >= 0, actions.shape[2], use_cache=False).logits
        return logits[:, -actions.shape[2] :, : self.size].unflatten(0, actions.shape[:2])

    def value(self, cache: Tensor, memory: Any, observation: Observation) -> Tensor:
        tokens = self._so_far(cache, observation)
        states = self._run(tokens, tokens >= 0, 1, use_cache=False, output_hidden_states=True)
        hidden = nn.functional.normalize(states.hidden_states[-1][:, -1].detach(), dim=-1)
        return self.critic(hidden).view(observation["length"].shape[:2])

    def save_pretrained(self, folder: str | Path) -> None:
        """Write the tuned model and its tokeniser, for `from_pretrained`."""
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def _so_far(self, cache: Tensor, observation: Observation) -> Tensor:
        emitted = observation["tokens"]
        tokens = right_aligned(
            cache.repeat_interleave(emitted.shape[1], dim=0), emitted.flatten(0, 1)
        )
        return tokens[:, -int((tokens >= 0).sum(1).max()) :]

    def _run(self, tokens: Tensor, present: Tensor, steps: int, **options: Any) -> Any:
        return self.model(
            input_ids=tokens.clamp(min=0),
            attention_mask=present.long(),
            position_ids=(present.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :],
            logits_to_keep=steps,
            **options,
        )

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        self.model._apply(fn)
        return super()._apply(fn, recurse)


@register_policy
class PretrainedPolicy(SequencePolicy):
    """`PretrainedNetwork` as an SB3 policy. Its arguments are given as `policy_kwargs`."""

    network_class = PretrainedNetwork
