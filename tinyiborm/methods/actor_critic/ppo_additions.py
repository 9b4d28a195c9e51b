"""What our PPO adds to the paper's algorithm. You can read ppo.py without this file.

Each addition has a setting, and docs/methods/ppo.md says how much each addition helps.
"""

import math
from dataclasses import dataclass

import autograd.numpy as anp
import numpy as np

from tinyiborm.common import Array
from tinyiborm.common.settings import Settings, setting
from tinyiborm.engine.ops import mean, row_sum


@dataclass
class AdditionSettings(Settings):
    standardise_values: bool = setting(True, "The critic predicts standardised returns.")
    preserve_values: bool = setting(False, "Shift the critic's bias as the returns' mean moves.")
    wait_for_signal: bool = setting(True, "Learn no policy from steps whose rewards are all alike.")
    sticky_noise: bool = setting(
        True, "While all rewards are alike, keep to an action for a while."
    )
    entropy_floor: float = setting(
        0.4, "Lowest entropy of the policy at the start, as a share of the maximum.", 0, 1
    )
    bound_cost: float = setting(0.1, "Weight of a cost on mean actions outside -1 to 1.", 0, 100)
    init_scale: float = setting(1.0, "Multiplies the first weights of both networks.", 0.01, 10)
    adam_beta2: float = setting(0.999, "β2 of Adam. A lower value adapts sooner.", 0, 0.9999)
    relu_floor: float = setting(0.0, "Lowest output of a hidden unit. ReLU's is 0.", -10, 0)
    critic_width: float = setting(1.0, "The critic's width, as a share of the actor's.", 0.01, 8)


class ValueScale:
    """Value normalisation, as in MAPPO (Yu et al., 2022).

    The critic predicts how many standard deviations a return lies from the running mean of the
    returns. Its targets then have the same size on any task, and at any stage of training.
    """

    saved = ("mean", "variance", "updates")
    memory = 0.6  # At each update, the mean and the variance keep this share of their old values.

    def __init__(self, is_on: bool, preserves: bool) -> None:
        self.is_on, self.preserves, self.updates = is_on, preserves, 0
        self.mean, self.variance = 0.0, 0.0 if is_on else 1.0

    def start_at(self, value: float) -> None:
        """Before the first update, every state has this value."""
        if self.is_on and not self.updates:
            self.mean = value

    def values(self, outputs: Array) -> Array:
        return self.mean + math.sqrt(self.variance) * outputs

    def targets(self, returns: Array, critic: Array) -> Array:
        """Update the running statistics with these returns, and return the critic's targets.

        A new mean would move all the critic's values. To preserve them, the last of the critic's
        weights, which is its bias, moves the other way, as in PopArt (van Hasselt et al., 2016).
        """
        if self.is_on:
            self.updates += 1
            rate = max(1 - self.memory, 1 / self.updates)
            shift = rate * (float(returns.mean()) - self.mean)
            self.mean += shift
            self.variance += rate * (float(np.square(returns - self.mean).mean()) - self.variance)
            if self.preserves and self.updates > 1:
                critic[-1] -= shift / (math.sqrt(self.variance) or 1)
        return (returns - self.mean) / (math.sqrt(self.variance) or 1)


def constant_value(rewards: Array, discounts: Array) -> float:
    """The value that, if every state had it, would make the TD errors average 0."""
    return float(rewards.mean()) / max(1 - float(discounts.mean()), 1e-3)


class AdvantageScale:
    """Standardises advantages, as PPO's usual code does, but not while they are only noise.

    If every step has the same reward and no episode terminates, as on MountainCar at first, the
    advantages show nothing but the critic's errors. Dividing by their own small standard deviation
    would magnify those errors. So they are divided by the last standard deviation that came from
    varied rewards. Before any such rewards, all advantages are 0.
    """

    saved = ("std", "is_waiting")

    def __init__(self, waits: bool) -> None:
        self.waits, self.std, self.is_waiting = waits, 0.0, False

    def standardised(self, advantages: Array, rewards: Array, discounts: Array) -> Array:
        targets = rewards + discounts * constant_value(rewards, discounts)
        self.is_waiting = self.waits and not np.ptp(targets)
        if not self.is_waiting:
            self.std = float(advantages.std())
        std = max(self.std, advantages.std()) if self.std else math.inf
        return (advantages - advantages.mean()) / std


class EntropyFloor:
    """Raises the entropy bonus while the policy's entropy is below a floor.

    The floor falls to 0 over the run. Soft actor-critic also steers its bonus toward a target
    entropy (Haarnoja et al., 2018).
    """

    saved = ("boost",)

    def __init__(self, share: float) -> None:
        self.share, self.boost = share, 1.0

    def adjust(self, entropy: float, choices: Array | int, progress: float) -> None:
        """`choices` is the number of allowed actions: one number, or one for each row."""
        floor = self.share * np.log(choices).mean() * (1 - progress)
        change = 1.2 if entropy < floor else 1 / 1.2
        self.boost = min(max(self.boost * change, 1.0), 100.0)


def out_of_bounds(means: Array) -> Array:
    """A cost on mean actions outside [-1, 1]. The rl_games library calls it the bounds loss.

    Actions are clipped to that range. Without this cost, a mean far outside would get no gradient
    that could bring it back.
    """
    beyond = anp.maximum(anp.abs(means) - 1, 0)
    return mean(row_sum(beyond * beyond))
