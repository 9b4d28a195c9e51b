"""A trained method in a loop that the user runs, in the forms of her own environment."""

from typing import Any

from tinyiborm.common import Array
from tinyiborm.envs.players import Follower, Player
from tinyiborm.envs.protocol import Observation


class Translator:
    """Between the forms of a user's own loop and ours. For a `Task`, they are the same."""

    task: Any = None  # what it has rebuilt of the task, for a policy that reads the task's state
    asked: Any = None  # the agents whose actions the user wants from this call, or None for all
    acted: Array | None = None  # (E, L): who played its action from the last call, or None for all

    def read(self, observations: Any, infos: Any, first: bool) -> Observation:
        """`first` is true at the start of an episode."""
        return Observation(*observations)

    def write(self, actions: Array) -> Any:
        return actions

    def keep(self, running: Array) -> None:
        """Some episodes of a `Task` have ended."""


class LoopPolicy:
    """What `tinyiborm.policy` returns."""

    def __init__(self, player: Player, translator: Translator, env: Any = None) -> None:
        self.env = env  # the user's own environment, if she handed it over
        self.follower, self.translator = Follower(player, player.seating.bare), translator

    def reset(self) -> None:
        """Call this at the start of an episode."""
        self.follower.last = None

    def keep(self, running: Array) -> None:
        """For a `Task`: call this whenever you call the task's own `keep`."""
        self.follower.drop_ended(running)
        self.translator.keep(running)

    def __call__(self, observations: Any, infos: Any = None, agents: Any = None) -> Any:
        """An action for each agent that has an observation, and that is among `agents`.

        PettingZoo still shows an agent that has just left. Pass `env.agents` to leave it out.
        For a `Task` whose agents sit out some steps, `infos` is the task's last `Step`.
        """
        translator = self.translator
        translator.asked = agents
        seen = translator.read(observations, infos, self.follower.last is None)
        actions = translator.write(self.follower.respond(seen, translator.task, translator.acted))
        if isinstance(actions, dict) and agents is None:
            agents = [each for each in getattr(self.env, "agents", ()) if each in actions] or None
        return actions if agents is None else {agent: actions[agent] for agent in agents}
