import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3.common import callbacks
from stable_baselines3.common.logger import configure
from stable_baselines3.common.vec_env import VecEnvWrapper

from seqenvs import InputError
from seqenvs.agents import DivergenceError, PointerPolicy, Reinforce, make_vec_env, search
from seqenvs.agents.algorithms import ReinforceSettings
from seqenvs.agents.algorithms.experience import play
from seqenvs.agents.algorithms.objective import objective
from seqenvs.agents.algorithms.optimizers import Muon
from seqenvs.agents.batch import Simulator
from seqenvs.agents.modules import frozen_copy
from seqenvs.seeding import instance_range
from seqenvs.tsp import TSP, MatrixTSP, baselines, read_cities
from tests.toys import Pick, PickPolicy

SMALL = {"width": 16, "layers": 1, "heads": 2}


def tsp_model(n_envs=8, problem=None, network=SMALL, device="cpu", **settings):
    env = make_vec_env(problem or TSP(6), n_envs)
    return Reinforce(PointerPolicy, env, policy_kwargs=network, seed=0, device=device, **settings)


def weights(model):
    return torch.nn.utils.parameters_to_vector(model.policy.parameters()).detach()


@pytest.mark.parametrize(
    "settings",
    [
        {"baseline": "moving-average"},
        {"baseline": "critic"},
        {"baseline": "critic", "credit": "step"},
        {"baseline": "greedy-rollout", "baseline_interval": 25, "baseline_instances": 256},
        {"baseline": "leave-one-out", "optimizer": "sgd", "learning_rate": 0.3, "rollouts": 4},
        {"baseline": "rank", "multi_start": True, "optimizer": "muon"},
    ],
    ids=lambda settings: "-".join(map(str, settings.values())),
)
def test_each_baseline_learns_to_beat_nearest_neighbour(settings):
    problem = TSP(8)
    settings = {"learning_rate": 3e-3, "schedule": "linear"} | settings
    model = tsp_model(64, problem, SMALL | {"width": 32}, **settings)
    places = instance_range(problem, 99, 0, 500)
    cities = read_cities(places.exact, arrays_are="coordinates")
    distances = np.stack([cities.distances(index) for index in range(500)])
    nearest = baselines.tour_lengths(distances, baselines.nearest_neighbour(distances)).mean()
    before = -search.greedy(model, problem, places).returns.mean()
    model.learn(200 * 64 * 8 * model.settings.rollouts)
    after = -search.greedy(model, problem, places).returns.mean()
    assert after < 0.98 * min(nearest, before)
    assert getattr(model.baseline, "replacements", 1) > 0


def test_it_learns_someone_elses_env():
    model = Reinforce("MlpPolicy", "CartPole-v1", 3e-3, seed=0, device="cpu").learn(15_000)
    assert np.mean([episode["r"] for episode in model.ep_info_buffer][-10:]) > 100  # Random: 22.


class Inverted(VecEnvWrapper):
    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        observation, rewards, dones, infos = self.venv.step_wait()
        return observation, -rewards, dones, infos


def test_a_wrapper_is_never_skipped():
    problem, env = TSP(6), Inverted(make_vec_env(TSP(6), 32))
    model = Reinforce(PointerPolicy, env, 2e-2, policy_kwargs=SMALL, seed=0, device="cpu")
    places = instance_range(problem, 99, 0, 200)
    model.learn(40_000)
    assert search.greedy(model, problem, places).returns.mean() < -6 * 0.5214  # A random tour.
    with pytest.raises(InputError, match="multi_start=True needs"):
        Reinforce(PointerPolicy, env, multi_start=True)


def test_sb3s_callbacks_work(tmp_path):
    stop = callbacks.StopTrainingOnRewardThreshold(-100)
    evaluation = callbacks.EvalCallback(
        make_vec_env(TSP(6), 5), stop, eval_freq=30, best_model_save_path=tmp_path, verbose=0
    )
    saving = callbacks.CheckpointCallback(12, tmp_path)
    model = tsp_model().learn(10**9, [evaluation, saving], progress_bar=True)
    assert model.num_timesteps == 30 * 64
    assert -6 * 2**0.5 < evaluation.best_mean_reward < 0
    assert Reinforce.load(tmp_path / "rl_model_1536_steps").num_timesteps == 24 * 64
    assert torch.equal(
        weights(Reinforce.load(tmp_path / "best_model", device="cpu")), weights(model)
    )


def test_callbacks_see_every_episode():
    returns = []

    def collect(variables, _):
        returns.extend(info["episode"]["r"] for info in variables["infos"] if "episode" in info)
        return True

    both = [callbacks.ConvertCallback(collect), callbacks.StopTrainingOnMaxEpisodes(16)]
    model = tsp_model().learn(10**9, both)
    assert len(returns) == 16 * 8
    assert returns[-100:] == [episode["r"] for episode in model.ep_info_buffer]


def test_an_evaluation_does_not_change_the_training():
    network = SMALL | {"norm": "batch"}
    evaluation = callbacks.EvalCallback(make_vec_env(TSP(6), 5), eval_freq=4, verbose=0)
    watched = tsp_model(network=network).learn(2000, evaluation)
    assert torch.equal(weights(watched), weights(tsp_model(network=network).learn(2000)))


def test_the_log_has_the_training_figures(tmp_path):
    model = tsp_model(baseline="critic")
    model.set_logger(configure(str(tmp_path), ["csv"]))
    model.learn(500, log_interval=2)
    header = (tmp_path / "progress.csv").read_text().splitlines()[0].split(",")
    names = {"reward", "actor_loss", "critic_loss", "entropy", "learning_rate"}
    assert {f"train/{name}" for name in names} | {"time/episodes_per_second"} <= set(header)


def test_accumulation_makes_one_update_of_several_batches():
    assert tsp_model(accumulate=3).learn(1).num_timesteps == 3 * 8 * 8 * 6


def test_clipping_bounds_the_update():
    model = tsp_model(optimizer="sgd", learning_rate=1.0, max_grad_norm=1e-3)
    before = weights(model)
    assert (weights(model.learn(1)) - before).norm().item() == pytest.approx(1e-3, 0.01)


def test_schedules_follow_their_formulas():
    def rates(**settings):
        return [ReinforceSettings(learning_rate=2, **settings).rate(left) for left in (1, 0.5, 0)]

    assert rates() == [2, 2, 2]
    assert rates(schedule="linear") == [2, 1, 0]
    assert rates(schedule="exponential", final_rate_share=0.01) == pytest.approx([2, 0.2, 0.02])


def test_muon_follows_torchs():
    torch.manual_seed(0)
    ours, theirs = torch.nn.Linear(16, 48), torch.nn.Linear(16, 48)
    theirs.load_state_dict(ours.state_dict())
    start = ours.weight.detach().clone()
    options = {"lr": 0.01, "momentum": 0.9, "weight_decay": 0.1}
    optimizers = (
        Muon(ours, **options),
        torch.optim.Muon([theirs.weight], adjust_lr_fn="match_rms_adamw", **options),
    )
    for _ in range(3):
        ours.weight.grad = torch.randn(48, 16)
        theirs.weight.grad = ours.weight.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    # torch's works in bfloat16.
    assert (ours.weight - theirs.weight).norm() < 0.03 * (theirs.weight - start).norm()


def test_a_reward_that_is_not_finite_stops_before_the_update():
    env = make_vec_env(Pick(np.full((3, 4), np.nan, np.float32)), 4)
    model = Reinforce(PickPolicy, env)
    before = weights(model)
    with pytest.raises(DivergenceError, match="loss is nan"):
        model.learn(100)
    assert torch.equal(weights(model), before)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"baselin": "none"}, "Did you mean 'baseline'"),
        ({"baseline": "rank", "rollouts": 1}, "at least 2"),
        ({"gamma": 0}, r"in \(0, 1\]"),
        ({"learning_rate": float("nan")}, "learning_rate is nan"),
        ({"exact_last_step": True}, "final_rewards"),
        ({"network": {"depth": 2}}, "A key of policy_kwargs"),
        ({"network": {"heads": 5}}, "must divide width"),
        ({"device": "cuda:99"}, "CUDA devices"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        tsp_model(**settings)


def test_our_policy_on_someone_elses_env_is_refused():
    with pytest.raises(InputError, match="'MlpPolicy'"):
        Reinforce(PointerPolicy, gymnasium.make("CartPole-v1"))


@pytest.mark.parametrize("problem", [TSP(5), MatrixTSP(5)])
@pytest.mark.parametrize(
    "settings", [{"multi_start": True}, {"baseline": "critic", "action_dropout": 0.1}]
)
def test_an_update_stays_on_its_device_and_never_waits_for_it(problem, settings):
    """Reading a value of a meta tensor raises, and so does mixing it with the host's."""
    model = tsp_model(problem=problem, device="meta", **settings)
    simulator, instances = Simulator(problem, model.device), instance_range(problem, 0, 0, 4)
    experience = play(model.policy.network, simulator, instances, model.settings)
    objective(experience, model.baseline, model.settings)[0].backward()
    assert model.policy.network.embed.weight.grad.is_meta


@pytest.mark.parametrize("id", ["CartPole-v1", "Pendulum-v1"])
def test_a_kl_term_holds_a_stepped_policy_near_its_reference_which_is_saved(id, tmp_path):
    def drift(kl_coef):
        model = Reinforce("MlpPolicy", id, 3e-3, seed=0, device="cpu", kl_coef=kl_coef).learn(1)
        model.reference = frozen_copy(model.policy)
        model.learn(3000).save(tmp_path / "end.zip")
        reference = Reinforce.load(tmp_path / "end.zip").reference
        seen = torch.randn(500, *model.observation_space.shape) * 0.3
        pair = (policy.get_distribution(seen).distribution for policy in (model.policy, reference))
        return torch.distributions.kl_divergence(*pair).mean().item()

    assert 0 < drift(1000.0) < drift(0.0) / 3
