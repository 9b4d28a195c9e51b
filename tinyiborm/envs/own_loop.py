"""Runs a trained policy in the user's own loop, on her environment's observations and actions."""

from typing import Any

from tinyiborm.common import Array
from tinyiborm.envs.players import Follower, Player
from tinyiborm.envs.protocol import Observation


class Translator:
    """Converts the user's observations to our arrays, and our actions to her format.

    This base class is for a `Task`, which needs no conversion.
    """

    # The task as rebuilt from the observations, for a policy that reads the task's state.
    task: Any = None
    asked: Any = None  # the agents whose actions the user wants from this call, or None for all
    # An (E, L) mask of the agents that played their last action. None means that all did.
    acted: Array | None = None

    def read(self, observations: Any, infos: Any, first: bool) -> Observation:
        """Convert the user's observations. `first` is true at the start of an episode."""
        return Observation(*observations)

    def write(self, actions: Array) -> Any:
        return actions

    def keep(self, running: Array) -> None:
        """Forget the episodes of a `Task` where the (E,) mask `running` is false."""


class LoopPolicy:
    """What `tinyiborm.policy` returns."""

    def __init__(self, player: Player, translator: Translator, env: Any = None) -> None:
        self.env = env  # the user's own environment, if she handed it over
        self.follower, self.translator = Follower(player, player.task.unwrapped), translator

    def reset(self) -> None:
        """Call this at the start of an episode."""
        self.follower.last = None

    def keep(self, running: Array) -> None:
        """For a `Task`: call this whenever you call the task's own `keep`."""
        self.follower.drop_ended(running)
        self.translator.keep(running)

    def __call__(self, observations: Any, infos: Any = None, agents: Any = None) -> Any:
        """Return an action for each agent that has an observation and is among `agents`.

        PettingZoo still returns an observation for an agent that has just left. Pass `env.agents`
        as `agents` to leave that agent out. For a `Task` whose agents sit out some steps, pass the
        task's last `Step` as `infos`.
        """
        translator = self.translator
        translator.asked = agents
        seen = translator.read(observations, infos, self.follower.last is None)
        actions = translator.write(self.follower.respond(seen, translator.task, translator.acted))
        if isinstance(actions, dict) and agents is None:
            agents = [each for each in getattr(self.env, "agents", ()) if each in actions] or None
        return actions if agents is None else {agent: actions[agent] for agent in agents}
