"""Training instances a second on one thread, beside RL4CO, with the same network and batch.

    .venv-peers/bin/python -m benchmarks.tsp_training

An update makes instances, samples tours, takes the gradient, clips it and steps Adam. The Attention
Model has batches of 512 and a moving-average baseline; POMO has 64, with every start. RL4CO gets
its better dtype. Our network takes RL4CO's weights, and must give the same log-probabilities.
"""

from functools import partial
from typing import Any

import torch
from rl4co.envs import TSPEnv
from rl4co.models import AttentionModelPolicy
from rl4co.utils.ops import unbatchify
from stable_baselines3.common.logger import Logger

from benchmarks import timing
from seqenvs.agents import PointerPolicy, Reinforce, make_vec_env, search
from seqenvs.agents.allocator import keep_freed_memory
from seqenvs.tsp import TSP
from seqenvs.tsp.rules import Places

MODELS: dict[str, dict[str, Any]] = {
    "AM": {"batch": 512, "layers": 3, "norm": "batch", "multi_start": False},
    "POMO": {"batch": 64, "layers": 6, "norm": "instance", "multi_start": True},
}
_LAYER_NAMES = {
    "qkv": "0.module.Wqkv",
    "out": "0.module.out_proj",
    "norms.0.norm": "1.normalizer",
    "up": "2.module.lins.0",
    "down": "2.module.lins.1",
    "norms.1.norm": "3.normalizer",
}


def their_policy(model: dict[str, Any]) -> AttentionModelPolicy:
    return AttentionModelPolicy(
        num_encoder_layers=model["layers"],
        normalization=model["norm"],
        use_graph_context=not model["multi_start"],
        check_nan=False,
    )


def their_job(
    model: dict[str, Any],
    cities: int,
    dtype: torch.dtype,
    device: str,
    policy: Any = None,
    rate: float = 1e-4,
) -> timing.Job:
    env = TSPEnv(generator_params={"num_loc": cities}, check_solution=False).to(device)
    policy, average = (policy or their_policy(model)).to(device), None
    optimizer = torch.optim.Adam(policy.parameters(), rate, fused=True)
    starts = {"num_starts": cities, "decode_type": "multistart_sampling"}

    def update() -> None:
        nonlocal average
        with torch.autocast(
            device.partition(":")[0], torch.bfloat16, enabled=dtype == torch.bfloat16
        ):
            state = env.reset(env.generator(model["batch"]).to(device))
            out = policy(state, env, phase="train", **(starts if model["multi_start"] else {}))
        reward, log_prob = out["reward"], out["log_likelihood"]
        if model["multi_start"]:
            reward, log_prob = unbatchify(reward, cities), unbatchify(log_prob, cities)
            baseline = reward.mean(1, keepdim=True)
        else:
            mean = reward.mean()
            baseline = average = mean if average is None else 0.8 * average + 0.2 * mean
        optimizer.zero_grad()
        (-(reward - baseline) * log_prob).mean().backward()
        torch.nn.utils.clip_grad_norm_(policy.parameters(), 1.0)
        optimizer.step()

    return timing.timed(update, model["batch"])


def dtypes(device: str) -> list[torch.dtype]:
    """List float32, and then bfloat16 if the device has it."""
    is_cpu = device == "cpu"
    is_low = (
        torch.ops.mkldnn._is_mkldnn_bf16_supported() if is_cpu else torch.cuda.is_bf16_supported()
    )
    return [torch.float32, torch.bfloat16][: 1 + is_low]


def our_model(
    model: dict[str, Any], cities: int, precision: str = "auto", device: str = "cpu", **options: Any
) -> Reinforce:
    network = {"width": 128, "heads": 8, "hidden": 512, "distance_bias": False}
    network |= {"layers": model["layers"], "norm": model["norm"]}
    return Reinforce(
        PointerPolicy,
        make_vec_env("seqenvs/TSP-v0", model["batch"], num_cities=cities),
        1e-4,
        policy_kwargs=network | {"graph_context": not model["multi_start"]} | options,
        baseline="group-mean" if model["multi_start"] else "moving-average",
        multi_start=model["multi_start"],
        precision=precision,
        seed=0,
        device=device,
    )


def our_job(model: dict[str, Any], cities: int, **options: Any) -> timing.Job:
    ours = our_model(model, cities, **options)
    ours.set_logger(Logger(None, []))  # SB3's own makes a folder at every call.
    return timing.timed(lambda: ours.learn(1, reset_num_timesteps=False), model["batch"])


def renamed(theirs: AttentionModelPolicy) -> dict[str, torch.Tensor]:
    """Return RL4CO's weights under our names."""
    decoder = theirs.decoder
    first, current = decoder.context_embedding.project_context.weight.chunk(2, dim=1)
    key, content, target = decoder.project_node_embeddings.weight.chunk(3)
    matrices = {"first": first, "current": current, "key": key, "content": content}
    matrices |= {"target": target, "out": decoder.pointer.project_out.weight}
    matrices |= {"context": decoder.project_fixed_context.weight}
    weights = {f"decoder.{name}.weight": matrix for name, matrix in matrices.items()}
    weights["decoder.no_city"] = decoder.context_embedding.W_placeholder
    weights |= theirs.encoder.init_embedding.init_embed.state_dict(prefix="embed.")
    for index, layer in enumerate(theirs.encoder.net.layers):
        for ours, name in _LAYER_NAMES.items():
            weights |= layer.get_submodule(name).state_dict(prefix=f"layers.{index}.{ours}.")
    return weights


def require_same_network(model: dict[str, Any], cities: int) -> None:
    theirs, env = their_policy(model).eval(), TSPEnv(generator_params={"num_loc": cities})
    ours = our_model(model, cities, kernels=False)
    missing = ours.policy.network.load_state_dict(renamed(theirs), strict=False).missing_keys
    assert all(name.startswith("critic.") for name in missing), missing
    state = env.reset(batch_size=[16])
    coords = state["locs"].numpy()
    beam = search.beam_search(ours, TSP(cities), Places(coords, coords), width=1)
    with torch.no_grad():
        expected = theirs(state, env, actions=torch.from_numpy(beam.actions[:, 0]))
    log_probs, returns = torch.tensor(beam.log_probs)[:, 0], torch.tensor(beam.returns)[:, 0]
    torch.testing.assert_close(log_probs, expected["log_likelihood"], rtol=1e-4, atol=1e-3)
    torch.testing.assert_close(returns.float(), expected["reward"])


def main() -> None:
    parser = timing.parser(__doc__, seconds=1.0, rounds=5)
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=list(MODELS))
    parser.add_argument("--cities", type=int, nargs="+", default=[20, 50])
    timing.device_flag(parser, "cpu")
    args = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.set_float32_matmul_precision("highest")
    keep_freed_memory()
    print(timing.processor(args.device))
    for name in args.models:
        for cities in args.cities:
            model = MODELS[name]
            require_same_network(model, cities)
            peers = {
                f"RL4CO, {str(kind)[6:]}": their_job(model, cities, kind, args.device)
                for kind in dtypes(args.device)
            }
            job = partial(our_job, model, cities, device=args.device)
            ours = {"seqenvs, generic path": job(kernels=False)}
            if args.device == "cpu":
                ours["seqenvs, fused kernels"] = job()
            timing.compare(f"{name}, {cities} cities", "instances/s", peers, ours, args)


if __name__ == "__main__":
    main()
