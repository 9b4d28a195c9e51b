"""SMADQN (Jin et al., 2020): DQN that is shown its teammates' moves, and learns in hindsight.

Line numbers are those of IBORM's Algorithm 1. The loop and the TD target are in dqn.py.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

from tinyiborm.common import Array, Arrays, UserError
from tinyiborm.engine.autodiff import stop_gradient
from tinyiborm.envs.protocol import Observation
from tinyiborm.methods.base import Config, setting
from tinyiborm.methods.dqn import Dqn, DqnConfig
from tinyiborm.methods.readers import Reader


@dataclass
class SmadqnConfig(DqnConfig):
    families = DqnConfig.families | {"smadqn"}

    hindsight: bool = setting(False, "In training, G sees what teammates did in the same step.")
    lambda1: float = setting(0.1, "Weight of the reinforcement learning term.", 0, 10_000)


class Smadqn(Dqn):
    """Q-learning that is shown each teammate's raw behaviour."""

    config_type: ClassVar[type[Config]] = SmadqnConfig
    config: SmadqnConfig
    reader_type: ClassVar[type[Reader]] = Reader
    authors_view = True  # On navigation, use the observations of the authors' SMADQN code.

    def __init__(self, config: SmadqnConfig, task: Any) -> None:
        if config.hindsight and config.n_step > 1:
            raise UserError("--hindsight looks back over one step, so it needs --n-step 1")
        if self.authors_view and hasattr(task, "use_authors_view"):
            task.use_authors_view()
        self.columns += ("next_behaviour", "teammate_actions")
        self.columns += () if config.hindsight else ("behaviour",)
        super().__init__(config, task)

    @property
    def shown(self) -> str:
        return self.reader.shows if type(self).encode is Smadqn.encode else "its own code"

    def build_inputs(self, seen: Observation) -> int:
        behaviour = seen.behaviour[0, 0]
        self.reader = self.reader_type(self.config, behaviour.shape[1], self.task.actions, self.rng)
        self.params |= self.build_encoder(*behaviour.shape)
        z = self.encode(self.params, behaviour)
        return super().build_inputs(seen) + self.reader.shown(self.params, z).size

    def build_encoder(self, teammates: int, features: int) -> Arrays:
        """The initial weights of the networks that `encode` uses."""
        return self.reader.init()

    def encode(self, params: Arrays, behaviour: Array) -> Array:
        """(..., J, features) -> z = ENC(x). SMADQN's reader leaves behaviour as it is."""
        return self.reader.encode(params, behaviour)

    def g_values(self, params: Arrays, own: Array, z: Array) -> Array:
        return super().g_values(params, own, self.reader.shown(self.params, z))

    def act(self, seen: Observation) -> Array:
        """Line 7. Acting can only use zᵗ, which shows the teammates' previous moves."""
        z = self.encode(self.params, seen.behaviour)
        return self.g_values(self.params, seen.own, z).argmax(-1)

    def prediction(self, params: Arrays, batch: Arrays, z: Array) -> Array:
        """G(φᵗ, zᵗ⁺¹, aᵗ). That is the hindsight: zᵗ⁺¹ shows what the teammates did at step t."""
        if not self.config.hindsight:
            z = self.encode(params, batch["behaviour"])  # zᵗ, as when acting
        return super().prediction(params, batch, z)

    def loss(self, params: Arrays, batch: Arrays, z: Array, y: Array) -> Arrays:
        td_loss = self.td_loss(params, batch, z, y)
        return {"loss": self.config.lambda1 * td_loss, "td_loss": td_loss}

    def objective(self, params: Arrays, batch: Arrays) -> Arrays:
        z = self.encode(params, batch["next_behaviour"])  # line 12
        y = self.td_target(batch, stop_gradient(z))  # line 13
        return self.loss(params, batch, z, y)
