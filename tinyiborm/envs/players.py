"""A player is a policy with its wrappers. Its socket lets it play a task other than its own."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, Protocol

import numpy as np

from tinyiborm.common import Array, UserError
from tinyiborm.envs.partners import Partner, Partnered
from tinyiborm.envs.protocol import Observation, Policy, Step, Task, peek
from tinyiborm.envs.wrappers import Wrapper


class Socket(Wrapper):
    """Lies below all of a player's wrappers, which therefore apply to whatever is plugged in."""

    def __init__(self, bare: Any) -> None:
        super().__init__(bare)
        self.bare = bare  # the task that the player was made for
        self.partners: Sequence[Partner] = ()

    def __setattr__(self, name: str, value: Any) -> None:
        """A method that sets an attribute of its task means the real one."""
        if name in ("inner", "actions", "masked", "bare", "partners"):
            super().__setattr__(name, value)
        else:
            setattr(self.bare, name, value)

    def plug(self, task: Any) -> None:
        self.inner = Partnered(task, self.partners) if self.partners else task

    def seat(self, partners: Sequence[Partner]) -> None:
        """From now on, play one seat with these partners. With none, play every seat."""
        self.partners = partners
        self.plug(self.bare)


class Player(Protocol):
    """A trained method, or a script."""

    socket: Socket
    handed: Any  # what the method was given: the socket, wrapped in rescaling and history
    task: Any  # what `policy` is shown: `handed`, or the method's own wrapper around it
    rng: np.random.Generator  # for a policy that samples

    def policy(self, task: Task) -> Array: ...


class Script:
    """A hand-written policy, as a player."""

    def __init__(self, script: Policy, task: Any) -> None:
        self.socket = self.handed = self.task = Socket(task)
        self.script, self.rng = script, np.random.default_rng(0)

    def policy(self, task: Task) -> Array:
        return self.script(task)


class StandIn(Wrapper):
    """Takes the place of a task that someone else runs, and shows what it is given in `seen`."""

    seen: Observation
    received: list[Array]  # the actions that have reached it

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        pass

    def observe(self) -> Observation:
        return self.seen

    def step(self, actions: Array) -> Step:
        self.received.append(actions)
        never, nobody = np.zeros(len(actions), bool), np.full(self.seen.behaviour.shape[:3], -1)
        return Step(np.zeros(actions.shape[:2]), nobody, terminated=never, truncated=never)

    def keep(self, running: Array) -> None:
        self.seen = self.seen.of(running)


def sizes(task: Any, seen: Observation) -> str:
    """Checkpoints keep this text, to know their task again."""
    *_, teammates, shown = seen.behaviour.shape
    return (
        f"{task.actions} actions, {seen.own.shape[2]} features of its own, "
        f"and {shown} for each of {teammates} teammates"
    )


class Follower(Partner):
    """Lets a player act in episodes that someone else runs: a user's loop, or a learner's task.

    Its wrappers are stepped along with those episodes. They learn of no rewards.
    """

    def __init__(self, name: str, player: Player, own_task: Any) -> None:
        """`own_task` is a bare task like the one that the player was trained on."""
        self.name, self.player, self.stand_in = name, player, StandIn(own_task)
        self.view, self.sizes = getattr(own_task, "view", None), sizes(own_task, peek(own_task))
        player.socket.plug(self.stand_in)
        self.reset(player.rng)

    def reset(self, rng: np.random.Generator) -> None:
        self.player.rng = rng
        self.last: Array | None = None  # the policy's last actions

    def act(self, task: Partnered, episodes: Array) -> Array:
        seen = task.observe(self.view).of(episodes)
        if sizes(task, seen) != self.sizes and not getattr(self.player, "any_team", False):
            raise UserError(f"its task had {self.sizes}, and this one has {sizes(task, seen)}")
        if len(actions := self.respond(seen, task.inner)) != len(seen.own):
            raise UserError("its policy reads the whole task, and not its own observation alone")
        return actions

    def respond(self, seen: Observation, task: Any) -> Array:
        player, stand_in = self.player, self.stand_in
        stand_in.inner, stand_in.seen, stand_in.received = task or stand_in.inner, seen, []
        if self.last is None:
            player.task.reset(player.rng, len(seen.own))
        else:
            player.task.step(self.last)
        self.last = player.policy(player.task)
        if player.task is player.handed:
            return self.last
        # A method's own wrapper may change actions. A step of a copy of it shows how.
        stand_in.received = []
        deepcopy(player.task, {id(player.socket): player.socket}).step(self.last)
        if len(stand_in.received) != 1:
            raise UserError("this method's wrapper must take one step of the task for each step")
        return stand_in.received[0]

    def keep(self, running: Array) -> None:
        if self.last is not None:
            self.player.task.keep(running)
            self.last = self.last[running]


class Translator:
    """Between the forms of a user's own loop and ours. For a `Task`, they are the same."""

    task: Any = None  # what it has rebuilt of the task, for a policy that reads the task's state

    def read(self, observations: Any, infos: Any, first: bool) -> Observation:
        """`first` is true at the start of an episode."""
        return Observation(*observations)

    def write(self, actions: Array) -> Any:
        return actions


class Actor:
    """What `tinyiborm.policy` returns: a trained method for a loop of your own."""

    def __init__(self, player: Player, translator: Translator, env: Any = None) -> None:
        self.env = env  # the user's own environment, if she handed it over
        self.follower, self.translator = Follower("", player, player.socket.bare), translator

    def reset(self) -> None:
        """Call this at the start of an episode."""
        self.follower.last = None

    def keep(self, running: Array) -> None:
        """For a `Task`: call this whenever you call the task's own `keep`."""
        self.follower.keep(running)

    def __call__(self, observations: Any, infos: Any = None, agents: Any = None) -> Any:
        """PettingZoo still shows an agent that has just left. Pass `env.agents` to leave it out."""
        seen = self.translator.read(observations, infos, self.follower.last is None)
        actions = self.translator.write(self.follower.respond(seen, self.translator.task))
        if isinstance(actions, dict) and agents is None:
            agents = getattr(self.env, "agents", None) or None
        return actions if agents is None else {agent: actions[agent] for agent in agents}
