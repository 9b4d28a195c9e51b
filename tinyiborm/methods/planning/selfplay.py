"""Players of board games, matches between them, and positions to learn from."""

from collections.abc import Callable

import numpy as np

from tinyiborm.common import Array, Arrays
from tinyiborm.engine.ops import one_hot, sample
from tinyiborm.envs.games.position import Position, features, symmetries
from tinyiborm.envs.protocol import stack
from tinyiborm.methods.planning.search import Evaluator, search

# A chooser returns a "move" for each position, and any training targets, such as a "policy".
Chooser = Callable[[list[Position]], Arrays]


def network_player(
    logits_of: Callable[[list[Position]], Array], rng: np.random.Generator | None = None
) -> Chooser:
    """A player that doesn't search. It takes the best legal move, or with `rng` samples a move."""

    def player(positions: list[Position]) -> Arrays:
        barred = np.full((len(positions), positions[0].actions), -1e9, np.float32)
        for row, position in zip(barred, positions, strict=True):
            row[position.moves()] = 0
        logits = logits_of(positions) + barred
        moves = sample(logits, rng) if rng else logits.argmax(1)
        return {"move": moves, "policy": one_hot(moves, logits.shape[1]), "barred": barred}

    return player


def random_player(rng: np.random.Generator) -> Chooser:
    return network_player(lambda positions: np.zeros((len(positions), positions[0].actions)), rng)


def search_player(
    evaluator: Evaluator, simulations: int, explore: np.random.Generator | None = None
) -> Chooser:
    """Plays the most visited move. With `explore`, it adds noise and samples its opening moves."""

    def player(positions: list[Position]) -> Arrays:
        roots = search(positions, evaluator, simulations, explore)
        shares = np.array([root.visit_shares() for root in roots])
        moves = np.array([root.moves[root.ranking()[0]] for root in roots])
        if explore:
            opening = [position.ply <= position.side for position in positions]
            moves = np.where(opening, sample(np.log(shares + 1e-30), explore), moves)
        return {"move": moves, "policy": shares}

    return player


def openings(game: type[Position], plies: Array, rng: np.random.Generator) -> list[Position]:
    """For each entry of `plies`, an unfinished position after up to that many random moves."""
    starts = []
    for count in plies:
        position = game()
        for _ in range(count):
            after = position.play_quickly(rng.random())
            position = after if after.outcome() is None else position
        starts.append(position)
    return starts


def play_games(starts: list[Position], *players: Chooser) -> tuple[Array, list[Arrays]]:
    """Play a game from each start. A ply is one move by one side.

    A single player takes both sides. With two players, the first player has the even plies. Returns
    each game's outcome for the side with the even plies, and the players' records.
    """
    positions, records = list(starts), []
    while live := [game for game, position in enumerate(positions) if position.outcome() is None]:
        turns = [[g for g in live if positions[g].ply % len(players) == seat] for seat in (0, 1)]
        for player, turn in zip(players, turns, strict=False):
            if boards := [positions[game] for game in turn]:
                about = {"game": np.array(turn), "ply": np.array([board.ply for board in boards])}
                records.append(player(boards) | about | {"features": features(boards)})
                for game, move in zip(turn, records[-1]["move"].tolist(), strict=True):
                    positions[game] = positions[game].play(move)
    return np.array([(end.outcome() or 0) * (-1) ** end.ply for end in positions]), records


def self_play(starts: list[Position], player: Chooser) -> Arrays:
    """A row for each move, with the game's outcome for the side that made it."""
    outcomes, records = play_games(starts, player)
    rows = stack(records)
    del rows["move"]
    outcome = outcomes[rows.pop("game")] * (-1) ** rows.pop("ply")
    return rows | {"outcome": outcome.astype(np.float32)}


def duel(
    game: type[Position],
    ours: Chooser,
    theirs: Chooser,
    games: int,
    plies: int,
    rng: np.random.Generator,
) -> Array:
    """The outcome of each game for `ours`.

    Each opening of `plies` random moves is played twice, once from each side.
    """
    starts = openings(game, np.full((games + 1) // 2, plies), rng)
    as_second = -play_games(starts[: games // 2], theirs, ours)[0]
    return np.concatenate([play_games(starts, ours, theirs)[0], as_second])


def augmented(game: type[Position], batch: Arrays, rng: np.random.Generator) -> Arrays:
    """The batch, with each row's board rotated or reflected at random."""
    choice = rng.integers(8, size=len(batch["features"]))
    orders = zip(("features", "policy"), symmetries(game), strict=True)
    return batch | {
        name: np.take_along_axis(batch[name], order[choice], 1) for name, order in orders
    }
