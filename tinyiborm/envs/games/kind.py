"""Board games as a kind of task."""

from dataclasses import dataclass
from typing import Any, NoReturn

from tinyiborm.common import UserError, Watch
from tinyiborm.envs.games.go import Go5
from tinyiborm.envs.games.position import Position, TicTacToe
from tinyiborm.envs.kind import BOARD_GAME, Kind, refuse_options

GAMES: dict[str, type[Position]] = {"tictactoe": TicTacToe, "go5": Go5}


@dataclass
class GameKind(Kind):
    name, normalised = "board games", False

    @classmethod
    def is_called(cls, name: str) -> bool:
        return name in GAMES

    def make(self, needs: str = BOARD_GAME) -> type[Position]:
        self.require(needs, BOARD_GAME)
        return GAMES[self.env]

    def score(
        self,
        player: Any,
        episodes: int | None,
        seed: int,
        watch: Watch,
        opponent: Any = None,
        **options: Any,
    ) -> dict[str, Any]:
        """Let the method play a match, because both sides need its tree search."""
        refuse_options("is not an option of a board game", **options)
        return {"opponent": "random"} | player.match(
            opponent or "random", episodes or 200, seed, watch
        )

    def film(self, player: Any, seed: int, **options: Any) -> NoReturn:
        raise UserError("a board game has no picture: try `tinyiborm play`")

    def translator(self, player: Any) -> NoReturn:
        raise UserError("a board game has no observations to act on: try `tinyiborm play`")
