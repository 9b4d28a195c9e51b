"""Navigation as a PettingZoo parallel environment. Needs the `pettingzoo` extra."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tinyiborm.common import Array, Arrays, UserError
from tinyiborm.common.imports import import_extra
from tinyiborm.envs.navigation.drawing import draw_frame
from tinyiborm.envs.navigation.kind import NavigationKind
from tinyiborm.envs.navigation.layouts import arena_side
from tinyiborm.envs.navigation.trials import Episode, add_step, new_episodes
from tinyiborm.envs.navigation.views import SCALE
from tinyiborm.envs.protocol import peek

ParallelEnv: Any = import_extra("pettingzoo", "pettingzoo").ParallelEnv
spaces = import_extra("gymnasium", "pettingzoo").spaces


class NavigationEnv(ParallelEnv):
    """Navigation in PettingZoo's parallel API.

    An agent's observation is one vector: its `own` features, followed by the `behaviour` features
    of each teammate.
    """

    metadata = {"name": "navigation_v0", "render_modes": ["rgb_array"], "render_fps": 3}

    def __init__(self, agents: int, render_mode: str | None, pixels: Callable[..., Array]) -> None:
        """`pixels` turns a function that draws on a figure into an image."""
        self.task, self.pixels = NavigationKind(agents=agents).make(), pixels
        if render_mode not in (None, "rgb_array"):
            raise UserError(f"render_mode must be None or 'rgb_array', not {render_mode!r}")
        self.render_mode, self.rng = render_mode, np.random.default_rng()
        self.possible_agents = [f"agent_{number}" for number in range(agents)]
        self.agents: list[str] = []
        bound, size = arena_side(agents) / SCALE, sum(part[0, 0].size for part in peek(self.task))
        self.observation_spaces = {
            a: spaces.Box(-bound, bound, (size,)) for a in self.possible_agents
        }
        self.state_space = spaces.Box(0, bound, (4 * agents,))
        self.episode: Episode | None = None
        self.action_spaces = {a: spaces.Discrete(agents) for a in self.possible_agents}

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def _observe(self) -> Arrays:
        rows = np.hstack([part.reshape(self.task.agents, -1) for part in self.task.observe()])
        return dict(zip(self.agents, rows, strict=True))

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Arrays, dict[str, Any]]:
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.task.reset(self.rng, 1)
        self.agents, (self.episode,) = list(self.possible_agents), new_episodes(self.task)
        return self._observe(), {agent: {} for agent in self.agents}

    def step(self, actions: dict[str, int]) -> tuple[dict[str, Any], ...]:
        if not (names := self.agents):
            raise UserError("no episode is running: call reset()")
        for agent in names:
            if actions.get(agent) not in self.action_spaces[agent]:
                raise UserError(f"{agent} needs an action from 0 to {len(names) - 1}")
        episode = self._current_episode()
        step = self.task.step(np.array([[actions[agent] for agent in names]], int))
        add_step(episode, self.task, step, row=0)
        seen, outcome = self._observe(), episode["outcome"]
        self.agents = [] if outcome else names
        return (
            seen,
            dict(zip(names, step.rewards[0].tolist(), strict=True)),
            dict.fromkeys(names, bool(step.terminated[0])),
            dict.fromkeys(names, bool(step.truncated[0])),
            {agent: {"outcome": outcome} for agent in names},
        )

    def render(self) -> Array | None:
        if self.render_mode is None:
            return None
        return self.pixels(partial(draw_frame, episode=self._current_episode()))

    def state(self) -> Array:
        """The agents' positions, then the targets', in the units of an observation."""
        self._current_episode()
        return np.float32([self.task.positions, self.task.targets]).ravel() / SCALE  # type: ignore[arg-type]

    def _current_episode(self) -> Episode:
        if self.episode is None:
            # This lets `render` and `state` work before the first reset.
            (self.episode,) = new_episodes(self.task)
        return self.episode
