"""PPO in one file, as training scripts are commonly written. It needs discrete actions.

python examples/scripts/ppo.py --env-id CartPole-v1 --seed 1 --total-timesteps 50000
"""

import argparse

import gymnasium
import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env-id", default="CartPole-v1")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--total-timesteps", type=int, default=50_000)
    parser.add_argument("--num-envs", type=int, default=8)
    parser.add_argument("--num-steps", type=int, default=128, help="of each environment, between updates")
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--minibatch-size", type=int, default=256)
    parser.add_argument("--learning-rate", type=float, default=1e-3)
    parser.add_argument("--discount", type=float, default=0.99)
    parser.add_argument("--gae-lambda", type=float, default=0.95)
    parser.add_argument("--clip", type=float, default=0.2)
    parser.add_argument("--entropy-weight", type=float, default=0.01)
    return parser.parse_args()


def network(inputs, outputs, last_scale):
    layers = nn.Sequential(
        nn.Linear(inputs, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, outputs)
    )
    with torch.no_grad():
        layers[-1].weight *= last_scale
        layers[-1].bias.zero_()
    return layers


def advantages_of(rewards, values, terminated, ended, args):
    """Generalised advantage estimates [steps, envs]. `values` has one more row, for the state after."""
    errors = rewards + args.discount * values[1:] * ~terminated - values[:-1]
    advantages, later = torch.zeros_like(errors), 0
    for step in reversed(range(len(errors))):
        advantages[step] = later = errors[step] + args.discount * args.gae_lambda * later * ~ended[step]
    return advantages


def main(args):
    torch.manual_seed(args.seed)
    envs = gymnasium.vector.SyncVectorEnv([lambda: gymnasium.make(args.env_id)] * args.num_envs)
    (width,) = envs.single_observation_space.shape
    actor, critic = network(width, envs.single_action_space.n, 0.01), network(width, 1, 1.0)
    weights = [*actor.parameters(), *critic.parameters()]
    optimizer = torch.optim.Adam(weights, args.learning_rate)

    observation, _ = envs.reset(seed=args.seed)
    restarting, batch_size = np.zeros(args.num_envs, bool), args.num_envs * args.num_steps
    for update in range(1, args.total_timesteps // batch_size + 1):
        rollout = []
        for _ in range(args.num_steps):
            with torch.no_grad():
                action = torch.multinomial(actor(torch.from_numpy(observation)).softmax(-1), 1)[:, 0].numpy()
            successor, reward, terminal, truncated, _ = envs.step(action)
            end = terminal | truncated
            rollout.append((observation, action, reward.astype(np.float32), terminal, end, ~restarting))
            observation, restarting = successor, end
        columns = (torch.from_numpy(np.array(column)) for column in zip(*rollout, strict=True))
        observations, actions, rewards, terminated, ended, is_real = columns

        with torch.no_grad():
            values = critic(torch.cat([observations, torch.from_numpy(observation)[None]]))[..., 0]
            advantages = advantages_of(rewards, values, terminated, ended, args)
            # The step on which an environment restarts is no transition.
            observations, actions = observations[is_real], actions[is_real]
            targets, advantages = (advantages + values[:-1])[is_real], advantages[is_real]
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
            old_log_chances = Categorical(logits=actor(observations)).log_prob(actions)

        for _ in range(args.epochs):
            for rows in torch.randperm(len(actions)).split(args.minibatch_size):
                policy = Categorical(logits=actor(observations[rows]))
                ratio = (policy.log_prob(actions[rows]) - old_log_chances[rows]).exp()
                clipped = ratio.clamp(1 - args.clip, 1 + args.clip)
                gain = torch.minimum(ratio * advantages[rows], clipped * advantages[rows]).mean()
                value_error = (critic(observations[rows])[:, 0] - targets[rows]).square().mean()
                optimizer.zero_grad()
                (0.5 * value_error - gain - args.entropy_weight * policy.entropy().mean()).backward()
                nn.utils.clip_grad_norm_(weights, 0.5)
                optimizer.step()
        print(f"step {update * batch_size}: reward {rewards.sum() / max(int(ended.sum()), 1):.3f} an episode")
    envs.close()


if __name__ == "__main__":
    main(parse_arguments())
