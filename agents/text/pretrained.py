"""A Hugging Face causal language model as a policy for `TokenGen-v0`."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import torch
from gymnasium import spaces
from torch import Tensor, nn

from seqenvs.checks import whole_number
from seqenvs.errors import InputError
from seqenvs.extras import import_extra
from seqenvs.problem import Problem
from seqenvs.text.pretrained import load, load_model

from ..catalog import register_policy
from ..policies import Network, Observation, SequencePolicy
from ..rollout import Decoding, Played, Trajectory
from .policy import has_plain_rules, right_aligned, vocabulary_size
from .reuse import FrozenOutputs

GENERATOR = "distilbert/distilgpt2"

_RIVALS = 64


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
        self.size = vocabulary_size(observation_space, "PretrainedPolicy")
        self.tokenizer = load("AutoTokenizer", model)
        if len(self.tokenizer) != self.size:
            raise InputError(
                f"{model} has {len(self.tokenizer):,} tokens, but the env has {self.size:,}. Make "
                f"the env with vocabulary='hf:{model}'."
            )
        # Not a submodule, so that its frozen weights stay out of checkpoints.
        self.__dict__["model"] = load_model("AutoModelForCausalLM", model)
        self.name, self._new_tokens = model, (observation_space["tokens"].shape or (0,))[0]
        self.require_room((observation_space["prompt"].shape or (0,))[0])
        lists = (part for part in self.model.modules() if isinstance(part, nn.ModuleList))
        blocks = max(lists, key=lambda part: sum(weight.numel() for weight in part.parameters()))
        first = len(blocks) - whole_number("tuned_blocks", tuned_blocks, 1, len(blocks))
        self.tuned = nn.ParameterList(blocks[first:].requires_grad_().parameters())
        self._frozen, self._outputs = list(blocks[:first]), FrozenOutputs()
        self.critic = nn.Linear(self.model.get_output_embeddings().weight.shape[1], 1)
        nn.init.zeros_(self.critic.weight)
        # transformers is renaming this argument.
        arguments = inspect.signature(self.model.forward).parameters
        self._past = "cache" if "cache" in arguments else "past_key_values"
        starts = self.tokenizer.bos_token_id, self.tokenizer.eos_token_id, 0
        self.start = next(token for token in starts if token is not None)
        self.can_reuse = self._shortcuts_hold()

    def require_room(self, prompt_length: int) -> None:
        """Refuse a prompt that, with its continuation, is more than the model can read."""
        needed = prompt_length + self._new_tokens
        limit = getattr(self.model.config.get_text_config(), "max_position_embeddings", needed)
        if needed > limit:
            raise InputError(
                f"{self.name} reads {limit:,} tokens at most, but a prompt and max_length make "
                f"{needed:,}. Nothing is ever cut, so shorten either."
            )

    def encode(self, observation: Observation) -> Tensor:
        """The cache is the prompt, with the start token in place of an empty one."""
        prompt = observation["prompt"].long().clone()
        self.require_room(prompt.shape[1])
        prompt[:, -1] = torch.where(prompt[:, -1] < 0, self.start, prompt[:, -1])
        return prompt

    def step(self, cache: Tensor, memory: Any, observation: Observation) -> tuple[Tensor, Any]:
        shape, past = observation["length"].shape[:2], _new_past()
        if memory is None:
            tokens = self._so_far(cache, observation)
            present = tokens >= 0
        else:
            present, *parts = (part.flatten(0, 1) for part in memory)
            for layer, pair in enumerate(zip(parts[::2], parts[1::2], strict=True)):
                past.update(*pair, layer)
            last = observation["tokens"].gather(-1, observation["length"].long() - 1)
            tokens, present = last.flatten(0, 1).long(), nn.functional.pad(present, (0, 1), value=1)
        logits = self._logits(tokens, present, 1, past)[:, 0]
        kept = [present, *(part for layer in past.layers for part in (layer.keys, layer.values))]
        return logits.unflatten(0, shape), tuple(part.unflatten(0, shape) for part in kept)

    def score(self, cache: Tensor, trajectory: Trajectory) -> Tensor:
        actions = trajectory.actions
        tokens = _inputs(cache, actions)
        return self._logits(tokens, tokens >= 0, actions.shape[2]).unflatten(0, actions.shape[:2])

    def play(
        self, cache: Tensor, problem: Problem[Any, Any], decoding: Decoding, starts: Tensor | None
    ) -> Played | None:
        """Sample, and make the gradient without a second pass over frozen blocks or vocabulary.

        A log-probability's slope by the hidden state is the token's output vector less the mean one
        under the policy. That mean is estimated, without bias, from 64 more draws.
        """
        if not (self.can_reuse and has_plain_rules(problem, decoding, starts)):
            return None
        rivals = _RIVALS * torch.is_grad_enabled()
        with torch.no_grad(), self._outputs.recording(self._frozen):
            drawn, log_probs, entropies = self._sample(cache, problem, decoding, 1 + rivals)
        actions = drawn[..., 0].contiguous()
        self._outputs.tokens = tokens = _inputs(cache, actions)
        if rivals:
            vectors = self.model.get_output_embeddings().weight
            mean = nn.functional.embedding_bag(drawn[..., 1:].flatten(0, 2), vectors)
            slopes = (vectors[actions] - mean.view(*actions.shape, -1)) / decoding.temperature
            change = (self._hidden(tokens, actions.shape[2]).view_as(slopes) * slopes).sum(-1)
            log_probs = log_probs + (change - change.detach())
        return Played(actions, log_probs, entropies)

    def follow(self, cache: Tensor, problem: Any, decoding: Decoding, actions: Tensor) -> Played:
        hidden = self._hidden(_inputs(cache, actions), actions.shape[2])
        logits = self.model.get_output_embeddings()(hidden)[..., : self.size]
        masks = torch.as_tensor(problem.masks, device=actions.device)
        kinds = torch.arange(actions.shape[2], device=actions.device).clamp(max=1)
        chances = decoding.distribution(logits.unflatten(0, actions.shape[:2]), masks[kinds])
        log_probs = chances.log_prob(actions)
        return Played(actions, log_probs, -log_probs.detach())  # The entropy, on average.

    def value(self, cache: Tensor, memory: Any, observation: Observation) -> Tensor:
        with torch.no_grad():
            hidden = self._hidden(self._so_far(cache, observation), 1)
        return self.critic(nn.functional.normalize(hidden, dim=-1)).view(
            observation["length"].shape[:2]
        )

    def save_pretrained(self, folder: str | Path) -> None:
        """Write the tuned model and its tokeniser, for `from_pretrained`."""
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def _sample(
        self, prompts: Tensor, problem: Any, decoding: Decoding, count: int
    ) -> list[Tensor]:
        """Return `count` draws a step, of which the first is played, with its log-probability and
        the entropy. Rows write on past their end token, and the rules ignore that."""
        masks, past = torch.as_tensor(problem.masks, device=prompts.device), _new_past()
        tokens, present, steps = prompts, prompts >= 0, []
        for step in range(problem.max_length):
            logits = self._logits(tokens, present, 1, past).view(len(prompts), -1, self.size)
            chances = decoding.distribution(logits, masks[min(step, 1)])
            drawn = chances.sample_many(count * decoding.rollouts // logits.shape[1])
            drawn = drawn.view(len(prompts), decoding.rollouts, count)
            entropy = chances.entropy().expand(-1, decoding.rollouts)
            steps.append((drawn, chances.log_prob(drawn[..., 0]), entropy))
            if not step:
                past.batch_repeat_interleave(decoding.rollouts)
                present = present.repeat_interleave(decoding.rollouts, dim=0)
            tokens, present = (
                drawn[..., 0].reshape(-1, 1),
                nn.functional.pad(present, (0, 1), value=1),
            )
        return [torch.stack(parts, dim=2) for parts in zip(*steps, strict=True)]

    def _so_far(self, cache: Tensor, observation: Observation) -> Tensor:
        emitted = observation["tokens"]
        prompts = cache.repeat_interleave(emitted.shape[1], dim=0)
        tokens = right_aligned(prompts, emitted.flatten(0, 1))
        return tokens[:, -int((tokens >= 0).sum(1).max()) :]

    def _logits(self, tokens: Tensor, present: Tensor, steps: int, past: Any = None) -> Tensor:
        options = {"use_cache": past is not None, "logits_to_keep": steps, self._past: past}
        return self.model(**_arguments(tokens, present), **options).logits[:, -steps:, : self.size]

    def _hidden(self, tokens: Tensor, steps: int) -> Tensor:
        with self._outputs.replaying(self._frozen, tokens):
            output = self.model.base_model(**_arguments(tokens, tokens >= 0), use_cache=False)
        return output[0][:, -steps:]

    @torch.no_grad()
    def _shortcuts_hold(self) -> bool:
        """Tell whether logits are the output layer on the base model, with frozen blocks replayed.

        Some models scale or cap their logits, or pass more than one state from block to block.
        """
        tokens = torch.arange(4)[None] % self.size
        with self._outputs.recording(self._frozen):
            plain = self._logits(tokens, tokens >= 0, 4)
        self._outputs.tokens = tokens
        try:
            short = self.model.get_output_embeddings()(self._hidden(tokens, 4))[..., : self.size]
            return torch.allclose(short, plain, atol=1e-3)
        except (TypeError, ValueError, RuntimeError, AttributeError):
            return False
        finally:
            self._outputs.tokens = None

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        self.model._apply(fn)
        self._outputs.tokens = None
        return super()._apply(fn, recurse)


def _new_past() -> Any:
    return import_extra("transformers", "A Hugging Face model").DynamicCache()


def _inputs(prompts: Tensor, actions: Tensor) -> Tensor:
    """Return what each rollout has read by its last step."""
    own = prompts.repeat_interleave(actions.shape[1], dim=0)
    return torch.cat([own, actions.flatten(0, 1)[:, :-1]], dim=1)


def _arguments(tokens: Tensor, present: Tensor) -> dict[str, Tensor]:
    positions = (present.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
    return {
        "input_ids": tokens.clamp(min=0),
        "attention_mask": present.long(),
        "position_ids": positions,
    }


@register_policy
class PretrainedPolicy(SequencePolicy):
    """`PretrainedNetwork` as an SB3 policy. Its arguments are given as `policy_kwargs`."""

    network_class = PretrainedNetwork
