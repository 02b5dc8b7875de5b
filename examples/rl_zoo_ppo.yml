# PPO settings for RL Zoo. Its PPO passes no masks, so the policy reads them from the observation.
#
# python -m rl_zoo3.train --algo ppo --env seqenvs/TSP-v0 --gym-packages seqenvs \
#     --conf-file examples/rl_zoo_ppo.yml

default: &default
  policy: seqenvs.agents.MaskedPolicy
  n_envs: 16
  n_timesteps: 200000
  n_steps: 32
  batch_size: 256
  n_epochs: 3
  gamma: 1.0

seqenvs/TSP-v0: &tours
  <<: *default
  policy: seqenvs.agents.PointerPolicy
  learning_rate: 0.001
  policy_kwargs: dict(width=32, layers=1)

seqenvs/MatrixTSP-v0: *tours
