"""The interface between methods and tasks, and the loop that plays a task's episodes.

A task runs E episodes in parallel. Each episode has L learning agents, and each of those agents has
J teammates.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from tinyiborm.common import Array, Arrays
from tinyiborm.envs.accumulation import accumulate_rewards


class Observation(NamedTuple):
    """What the agents see in a batch of episodes.

    E is the number of episodes, L the number of learning agents, and J the number of teammates that
    each of those agents has.

    Attributes:
        own: Each agent's observation, with the shape (E, L, features).
        behaviour: What each agent sees of each teammate's last action, with the shape (E, L, J,
            features).
    """

    own: Array
    behaviour: Array

    def of(self, episodes: Array) -> "Observation":
        """The part that belongs to the episodes where this (E,) mask is true."""
        return Observation(self.own[episodes], self.behaviour[episodes])


class Step(NamedTuple):
    """The result of one step in a batch of episodes. E, L and J are as in `Observation`.

    Attributes:
        rewards: Each agent's reward, with the shape (E, L).
        teammate_actions: The teammates' actions, with the shape (E, L, J), in the same order as in
            `behaviour`. A teammate that didn't act has the action -1.
        terminated: Whether each episode has reached a final state, with the shape (E,).
        truncated: Whether each episode was cut off by a time limit, with the shape (E,).
        success: Optional. Whether each episode has succeeded, with the shape (E,).
        acting: Optional. Which agents took part in this step, with the shape (E, L).
        finished: Optional. Which agents have left their episode for good, with the shape (E, L).
        seats: Which agent is the learner among partners, with the shape (E,). The engine sets it.
        waiting: Optional. Which agents will sit out the next step, with the shape (E, L).
    """

    rewards: Array
    teammate_actions: Array
    terminated: Array
    truncated: Array
    success: Array | None = None
    acting: Array | None = None
    finished: Array | None = None
    seats: Array | None = None
    waiting: Array | None = None

    def partners(self) -> Array:
        """An (E, L) mask of the agents that partners control."""
        if self.seats is None:
            return np.zeros(self.rewards.shape, bool)
        return self.seats[:, None] != np.arange(self.rewards.shape[1])


class Task(Protocol):
    """A task that steps a batch of episodes at once. Yours needs no base class.

    E and L are as in `Observation`. A task may also have `render()`, which returns its first
    episode as pixels of the shape (height, width, 3).

    Attributes:
        actions: The number of actions to choose from.
        masked: Optional. If it is true, each `own` begins with a 1 for each allowed action, and a 0
            for each forbidden action.
        continuous: Optional. If it is true, each agent's action is `actions` numbers from -1 to 1.
    """

    actions: int

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        """Start new episodes. Take all randomness from `rng`, so that runs resume exactly."""

    def observe(self) -> Observation:
        """Return what the agents see now. It is also called after an episode's last step."""

    def step(self, actions: Array) -> Step:
        """Apply actions of the shape (E, L), and return what happened."""

    def keep(self, running: Array) -> None:
        """Drop the episodes that have ended: those where the (E,) mask is false."""


class FullTask:
    """The optional members of a task, beyond those of `Task`, with their default values.

    The built-in tasks inherit from this class. A user's task gets these members from the env
    checker that wraps it.
    """

    masked = False
    continuous = False  # whether actions are (E, L, `actions`) numbers from -1 to 1
    view: Any = None  # for a task whose `observe` can take another view
    agent_names: list[str] = []  # the agents' names, if scores are reported for each agent
    return_range = np.array([-1.0, 1.0])  # the lowest and the highest discounted return so far
    largest_return = 1.0  # Methods divide the rewards from `for_learning` by this.
    replay_columns: tuple[str, ...] = ()  # what a replay has to keep for `update_statistics`
    alone = False  # whether the episodes must be played one at a time
    can_restart = False  # whether the task implements `restart`
    left_out: list[str] = []  # the keys of a Dict observation that agents don't see
    remembers = False  # whether a wrapper shows an agent something of its past
    partners: Sequence[Any] = ()  # the fixed policies that play beside the learner: see `Seating`
    remembers_waits = False  # whether that past includes the steps that the agent sat out

    @property
    def unwrapped(self) -> Any:
        """The task inside all wrappers, as in Gymnasium."""
        return self

    def restart(self, rng: np.random.Generator, ended: Array) -> None:
        """Start a new episode wherever the (E,) mask is true. Call this instead of `keep`."""
        raise NotImplementedError

    def measure(self, inherits: bool = False) -> None:
        """Estimate the first normalisation statistics, before a new run begins."""

    def start_learning(self) -> None:
        """Mark the episodes that follow as training episodes."""

    def for_learning(self, rewards: Array, team_reward: bool) -> Array:
        """Return the rewards to learn from. They may be scaled, whereas scores never are."""
        return rewards

    def needs_update(self) -> bool:
        """Whether enough has been observed for `update_statistics` to be worth its time."""
        return False

    def update_statistics(self, replay: Arrays) -> None:
        """Bring the normalisation up to date, and rewrite the replay's observations to match."""

    def renormalise(self, rows: Arrays, earlier: Arrays) -> None:
        """Convert observations in `rows` from the `earlier` statistics to the current ones."""

    def saved_state(self) -> Arrays:
        """Return the arrays that a checkpoint stores for the task."""
        return {}

    def restore(self, arrays: Arrays) -> None:
        """Load arrays that `saved_state` returned."""

    def export_state(self) -> Arrays:
        """Return a worker's `saved_state` for `merge_state`. No observation is exported twice."""
        return self.saved_state()

    def merge_state(self, arrays: Arrays) -> float:
        """Merge in the state that a worker process exported from its copy of the task.

        Return the factor that converts the worker's scaled rewards to this task's scale.
        """
        return 1.0


Policy = Callable[[Any], Array]  # A policy takes the task, and returns (E, L) actions.


def peek(task: Task) -> Observation:
    """Reset the task and return one observation, whose shapes give the networks' input sizes."""
    task.reset(np.random.default_rng(0), 1)
    return task.observe()


def sizes(task: Task, seen: Observation) -> str:
    """Describe the task's sizes. A checkpoint stores this text, to detect a different task."""
    *_, teammates, shown = seen.behaviour.shape
    return (
        f"{task.actions} actions, {seen.own.shape[2]} features of its own, "
        f"and {shown} for each of {teammates} teammates"
    )


def at_once(task: Any, episodes: int) -> int:
    """How many of these episodes the task can play in parallel."""
    return 1 if episodes > 1 and task.alone else episodes


def masked(task: Any, own: Array, values: Array) -> Array:
    """Lower the (..., actions) values of forbidden actions so far that they are never chosen."""
    if not task.masked:
        return values
    return values + 1e30 * (own[..., : task.actions] - 1)


def random_actions(task: Any, own: Array, rng: np.random.Generator) -> Array:
    """Draw an action for each agent, uniformly from the actions that are allowed."""
    shape = *own.shape[:-1], task.actions
    if task.continuous:
        return rng.uniform(-1, 1, shape).astype(np.float32)
    return masked(task, own, rng.random(shape)).argmax(-1)


def stack(batches: list[Arrays]) -> Arrays:
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def by_learner(joint: Arrays) -> Arrays:
    """Flatten columns of the shape (E, L, ...) into one row for each agent that acted."""
    if "acting" in joint:
        acting = joint["acting"]
        columns = {name: part for name, part in joint.items() if name != "acting"}
        return by_learner(columns) if acting.all() else {k: v[acting] for k, v in columns.items()}
    rows = joint["reward"].size
    return {name: part.reshape(rows, *part.shape[2:]) for name, part in joint.items()}


class Rollout:
    """Plays the episodes of a freshly reset task to their ends, and records their scores.

    The rollout stops early once its episodes have taken `budget` steps in total. After a call of
    `keep_restarting`, each episode that ends is replaced by a new episode, as in a vectorised
    environment that resets automatically.
    """

    def __init__(self, task: Any, episodes: int, budget: float = math.inf) -> None:
        self.task, self.budget = task, budget
        self.live = np.arange(episodes)  # the episodes still running
        self.steps = np.zeros(episodes, int)
        self.success = np.zeros(episodes, bool)
        self.winnable = False
        self.returns: Array = np.zeros((episodes, 0))  # (E, L), once a step has shown L
        self.seats: Array | None = None
        self.restarts_until, self.is_restarting = 0.0, False

    def keep_restarting(self, steps: float, rng: np.random.Generator) -> None:
        """Restart episodes as they end, for this many steps in total, if the task supports it."""
        self.restarts_until, self.rng = steps * self.task.can_restart, rng

    def restart(self, ended: Array) -> None:
        """Start new episodes in place of those that have ended.

        The ended episodes' scores move to the ends of the arrays, which frees their slots.
        """
        self.task.restart(self.rng, ended)
        places = self.live[ended]
        for name in ("steps", "success", "returns"):
            scores = np.concatenate([getattr(self, name), getattr(self, name)[places]])
            scores[places] = 0
            setattr(self, name, scores)

    def play(self, policy: Policy) -> Iterator[tuple[Array, Step]]:
        while len(self.live) and self.budget > 0:
            actions = policy(self.task)
            step = self.task.step(actions)
            if not self.returns.size:
                self.returns, self.seats = np.zeros(step.rewards.shape), step.seats
            self.returns[self.live] += step.rewards
            self.steps[self.live] += 1
            self.budget -= len(self.live)
            if step.success is not None:
                self.success[self.live], self.winnable = step.success, True
            self.restarts_until -= len(self.live)
            self.is_restarting = self.restarts_until > 0 and self.budget > 0
            yield actions, step
            running = ~(step.terminated | step.truncated)
            if running.all():
                continue
            if self.is_restarting:
                self.restart(~running)
            else:
                self.task.keep(running)
                self.live = self.live[running]

    def finish(self, policy: Policy) -> "Rollout":
        for _ in self.play(policy):
            pass
        return self

    def joint_transitions(
        self, act: Callable[[Observation], Array], team_reward: bool = False
    ) -> Iterator[Arrays]:
        """Yield a batch of transitions for each step, as columns of the shape (E, L, ...).

        The `trajectory` column is an id that stays the same for one agent throughout one episode.
        """
        seen: Any = self.task.observe()
        learners = seen.own.shape[1]
        trajectories = np.arange(len(self.live) * learners).reshape(-1, learners)

        def policy(task: Any) -> Array:
            nonlocal seen
            seen = seen or task.observe()
            return act(seen)

        for actions, step in self.play(policy):
            after, over = self.task.observe(), step.terminated | step.truncated
            rewards = self.task.for_learning(step.rewards, team_reward).astype(np.float32)
            if team_reward:
                rewards[:] = rewards.sum(1, keepdims=True)
            continues = (~step.terminated[:, None]).astype(np.float32).repeat(learners, 1)
            # An agent that has finished doesn't bootstrap. The exception is an agent that keeps
            # acting under the team's reward, because it still receives its teammates' later
            # rewards.
            if step.finished is not None and not (team_reward and step.acting is None):
                continues[step.finished] = 0
            joint = {
                "own": seen.own,
                "behaviour": seen.behaviour,
                "action": actions,
                "reward": rewards,
                "continues": continues,
                "next_own": after.own,
                "next_behaviour": after.behaviour,
                "teammate_actions": step.teammate_actions,
                "trajectory": trajectories[self.live],
                "agent": (agents := trajectories[self.live] % learners),
                # `accumulate_rewards` may replace this with the number of a teammate.
                "next_agent": agents,
            }
            if step.acting is not None:  # `accumulate_rewards` reads these.
                joint |= {"acting": step.acting, "over": over[:, None].repeat(learners, 1)}
                joint["goes_on"] = continues > 0
                continues[step.partners()] = 0
                joint["stays"] = ~joint["over"] | self.is_restarting
                joint |= {} if step.waiting is None else {"waiting": step.waiting}
            yield joint
            if not over.any():
                seen = after
            elif self.is_restarting:  # `policy` will observe the task after the restart.
                seen = None
                trajectories[self.live[over]] += trajectories.size
            else:
                seen = after.of(~over)

    def transitions(
        self, act: Callable[[Observation], Array], team_reward: bool = False, gamma: float = 1.0
    ) -> Iterator[Arrays]:
        """Yield batches of finished transitions, with a row for each action of an agent."""
        steps = accumulate_rewards(self.joint_transitions(act, team_reward), gamma, team_reward)
        return (batch for batch in map(by_learner, steps) if len(batch["reward"]))

    def own_returns(self) -> Array:
        """The learner's own return in each episode that it played with partners, as (E,)."""
        return self.returns[np.arange(len(self.returns)), self.seats]

    def scores(self) -> dict[str, float]:
        """Return the mean scores of the episodes.

        They are NaN if the step budget ran out, because the episodes that had ended by then are the
        short ones, and so a biased sample.
        """
        scores = ({"success": self.success.mean()} if self.winnable else {}) | {
            "team_return": self.returns.sum(axis=1).mean(),
            "mean_return": self.returns.mean(),
            "worst_return": self.returns.min(axis=1).mean(),
            "mean_steps": self.steps.mean(),
        }
        if self.seats is not None:
            scores["own_return"] = self.own_returns().mean()
        return dict.fromkeys(scores, math.nan) if len(self.live) else scores
