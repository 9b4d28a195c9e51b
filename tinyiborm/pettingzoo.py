"""Navigation as a PettingZoo parallel environment. Needs the `pettingzoo` extra."""

from typing import Any

import numpy as np

from tinyiborm.common import Array, Arrays, UserError, import_extra
from tinyiborm.envs.layouts import MAX_AGENTS, MIN_AGENTS, arena_side
from tinyiborm.envs.navigation import SCALE, Navigation
from tinyiborm.envs.protocol import peek
from tinyiborm.experiments.episodes import add_step, new_episodes
from tinyiborm.methods.base import checked

ParallelEnv: Any = import_extra("pettingzoo", "pettingzoo").ParallelEnv
spaces = import_extra("gymnasium", "pettingzoo").spaces


class NavigationEnv(ParallelEnv):
    """An observation is the agent's own, then its behaviour observation of each teammate."""

    metadata = {"name": "navigation_v0", "render_modes": ["rgb_array"], "render_fps": 3}

    def __init__(self, agents: int, render_mode: str | None) -> None:
        self.task = Navigation(checked("agents", agents, int, MIN_AGENTS, MAX_AGENTS))
        if render_mode not in (None, "rgb_array"):
            raise UserError(f"render_mode must be None or 'rgb_array', not {render_mode!r}")
        self.render_mode, self.rng = render_mode, np.random.default_rng()
        self.possible_agents = [f"agent_{number}" for number in range(agents)]
        self.agents: list[str] = []
        bound, size = arena_side(agents) / SCALE, sum(part[0, 0].size for part in peek(self.task))
        self.observation_spaces = {
            a: spaces.Box(-bound, bound, (size,)) for a in self.possible_agents
        }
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
        step = self.task.step(np.array([[actions[agent] for agent in names]], int))
        add_step(self.episode, self.task, step, row=0)
        seen, outcome = self._observe(), self.episode["outcome"]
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
        from tinyiborm.plots.arena import frame, pixels

        return pixels(frame(self.episode))


def parallel_env(agents: int = 3, render_mode: str | None = None) -> NavigationEnv:
    return NavigationEnv(agents, render_mode)
