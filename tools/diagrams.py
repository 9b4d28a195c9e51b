"""Draws the course's diagrams, as docs/lessons/diagram1.png and so on."""

from pathlib import Path

from matplotlib.figure import Figure

OUT = Path(__file__).resolve().parents[1] / "docs" / "lessons"
FILLS = {"data": "#f0f0f0", "network": "#cfe2f3", "loss": "#fde3c8", "words": "none"}


class Diagram:
    """Boxes and arrows, placed in inches. Data is grey, networks blue, and losses orange."""

    def __init__(self, width: float, height: float) -> None:
        self.figure = Figure(figsize=(width, height))
        self.axis = self.figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(0, height))
        self.axis.set_axis_off()

    def box(self, x: float, y: float, text: str, kind: str = "data"):
        edge = "none" if kind == "words" else "0.35"
        frame = {"boxstyle": "round,pad=0.45", "facecolor": FILLS[kind], "edgecolor": edge}
        return self.axis.text(x, y, text, ha="center", va="center", fontsize=10.5, bbox=frame)

    def arrows(self, *boxes, bend: float = 0, dashed: bool = False) -> None:
        """From each box to the next."""
        for start, end in zip(boxes, boxes[1:], strict=False):
            style = {"arrowstyle": "-|>", "color": "0.25", "linestyle": "--" if dashed else "-"}
            style |= {"patchA": start.get_bbox_patch(), "patchB": end.get_bbox_patch()}
            style |= {"connectionstyle": f"arc3,rad={bend}"}
            self.axis.annotate("", end.get_position(), start.get_position(), arrowprops=style)


def two_tables() -> Diagram:
    d = Diagram(9, 2.6)
    game, reward = (
        d.box(5.6, 1.3, "the game looks up\nrow a, column u"),
        d.box(8, 1.3, "reward r", "loss"),
    )
    for y, bend, table, action in (2.0, 0.2, "my table", "a"), (0.6, -0.2, "its table", "u"):
        q = d.box(1.1, y, f"{table}\nQ({action})", "network")
        d.arrows(q, d.box(3.2, y - 1.5 * bend, f"action {action}"), game)
        d.arrows(reward, q, bend=bend, dashed=True)
    d.arrows(game, reward)
    return d


def dqn() -> Diagram:
    d = Diagram(9.8, 3.2)
    task, replay = d.box(0.9, 1.6, "the task"), d.box(3, 0.6, "replay of\n(φ, a, r, φ′, c)")
    q, slow = d.box(5.6, 2.6, "Q", "network"), d.box(5.6, 0.6, "slow Q", "network")
    loss = d.box(8.8, 1.6, "TD loss", "loss")
    d.arrows(
        q, d.box(3, 2.6, "ε-greedy action"), task, replay, slow, d.box(7.3, 0.6, "target y"), loss
    )
    d.arrows(replay, q, d.box(7.3, 2.6, "Q(φ, a)"), loss)
    d.arrows(loss, q, bend=-0.15, dashed=True)
    d.arrows(q, slow, dashed=True)
    d.box(3.7, 1.7, "a random\nbatch", "words")
    d.box(5.2, 1.35, "follows", "words")
    d.box(7.1, 1.55, "Adam", "words")
    return d


def the_task() -> Diagram:
    d = Diagram(9, 2.9)
    now = d.box(0.8, 1.5, "positions\nat step t")
    task = d.box(6.3, 1.5, "all move\nat once")
    for agent, y in enumerate((2.4, 1.5, 0.6)):
        view = d.box(2.7, y, f"agent {agent}'s view")
        d.arrows(now, view, d.box(4.4, y, "picks a target", "network"), task)
    d.arrows(task, d.box(8.1, 2.1, "positions\nat step t + 1"))
    d.arrows(task, d.box(8.1, 0.9, "a reward for\neach agent", "loss"))
    return d


def networks() -> Diagram:
    d = Diagram(9, 2.5)
    layers = [
        d.box(1.9, 1.9, "relu(x W₁ + b₁)", "network"),
        d.box(3.8, 1.9, "relu(h W₂ + b₂)", "network"),
        d.box(5.5, 1.9, "h W₃ + b₃", "network"),
    ]
    loss, adam = d.box(8.2, 1.9, "loss L", "loss"), d.box(3.8, 0.5, "Adam moves\nevery W and b")
    d.arrows(d.box(0.4, 1.9, "x"), *layers, d.box(6.9, 1.9, "f(x)"), loss)
    d.arrows(loss, d.box(6.9, 0.5, "autograd finds\n∂L/∂W and ∂L/∂b"), adam, dashed=True)
    for layer in layers:
        d.arrows(adam, layer, dashed=True)
    return d


def mine() -> Diagram:
    d = Diagram(9, 2.5)
    critic, bound = d.box(3.7, 1.25, "critic\nT(x, z)", "network"), "difference\n≤ I(x; z)"
    result = d.box(8.1, 1.25, bound, "loss")
    true = d.box(1.4, 1.9, "true pairs\n(x₁, z₁) (x₂, z₂) (x₃, z₃)")
    shuffled = d.box(1.4, 0.6, "shuffled pairs\n(x₃, z₁) (x₁, z₂) (x₂, z₃)")
    d.arrows(true, critic, d.box(5.8, 1.9, "on true pairs:\nmean of T"), result)
    d.arrows(
        shuffled, critic, d.box(5.8, 0.6, "on shuffled pairs:\nlog of the mean of exp T"), result
    )
    return d


def hindsight() -> Diagram:
    d = Diagram(9.6, 4.3)
    d.arrows(
        d.box(2.4, 3.8, "the move before", "words"),
        d.box(4.4, 3.8, "step t"),
        d.box(6.4, 3.8, "all move at once:\nI take aᵗ, and earn r", "words"),
        d.box(8.5, 3.8, "step t + 1"),
    )
    rows = {
        "what I see": (
            "φᵗ, and zᵗ: it shows\nthe move before",
            "φᵗ⁺¹, and zᵗ⁺¹: it\nshows this move",
        ),
        "acting": ("G(φᵗ, zᵗ, a)", None),
        "learning without hindsight": ("G(φᵗ, zᵗ, aᵗ)", "r + γ max G(φᵗ⁺¹, zᵗ⁺¹, a)"),
        "learning with hindsight": ("G(φᵗ, $\\mathbf{z^{t+1}}$, aᵗ)", "r + γ max G(φᵗ⁺¹, zᵗ⁺¹, a)"),
    }
    for y, (label, (left, right)) in zip((2.9, 2.0, 1.2, 0.4), rows.items(), strict=True):
        d.axis.text(0.2, y, label, va="center", fontsize=10.5, weight="bold")
        prediction = d.box(4.4, y, left, "data" if y > 2 else "network")
        if right:
            target = d.box(8.4, y, right, "data" if y > 2 else "loss")
        if y < 2:
            d.arrows(prediction, target, dashed=True)
            d.box(6.2, y + 0.15, "is moved toward", "words")
    return d


def bottleneck() -> Diagram:
    d = Diagram(9.8, 3)
    x, code = d.box(2.9, 1.6, "behaviour\nx"), d.box(5.6, 1.6, "code\nz")
    d.arrows(d.box(1.0, 2.2, "what it does:\nits last pull u"), x)
    d.arrows(d.box(1.0, 1.0, "who it is:\nits look"), x)
    d.arrows(x, d.box(4.3, 1.6, "encoder", "network"), code)
    d.arrows(code, d.box(8.2, 2.5, "classifier: which pull?", "network"))
    d.arrows(code, d.box(8.2, 1.6, "G: what should I pull?", "network"))
    d.arrows(code, d.box(8.2, 0.65, "a charge for\ninformation about x", "loss"))
    return d


def update() -> Diagram:
    d = Diagram(10, 4.2)
    z, loss = d.box(2.9, 2.1, "zᵗ⁺¹"), d.box(9.4, 2.1, "loss", "loss")
    d.arrows(d.box(0.5, 2.1, "xᵗ⁺¹"), d.box(1.7, 2.1, "encoder", "network"), z)
    terms = [
        (2.9, "G, given φᵗ", "λ₁ × TD loss"),
        (2.1, "classifier", "cross-entropy"),
        (1.3, "critic, given x", "λ₂ × I(x; z)"),
        (0.5, "critic, given u", "−λ₃ × I(z; u)"),
    ]
    boxes = [(d.box(5, y, net, "network"), d.box(7.5, y, term, "loss")) for y, net, term in terms]
    for network, term in boxes:
        d.arrows(z, network, term, loss)
    target, y = d.box(5, 3.75, "slow G, given φᵗ⁺¹", "network"), d.box(7.5, 3.75, "y")
    d.arrows(z, target, y, boxes[0][1], dashed=True)
    d.box(1.8, 3.6, "No gradient flows back\nalong a dashed arrow.", "words")
    return d


def three_learners() -> Diagram:
    d = Diagram(10, 3.4)
    for x, name in (1.7, "IQL"), (5, "VDN"), (8.3, "IBORM"):
        d.axis.text(x, 3.1, name, ha="center", fontsize=12, weight="bold")
        value = "G" if name == "IBORM" else "Q"
        shared = d.box(x, 1.85, f"one network {value}", "network")
        total = d.box(x, 0.3, "Q₁ + Q₂ learns the team's reward", "loss") if name == "VDN" else None
        for agent, side in ("₁", -0.75), ("₂", 0.75):
            seen = d.box(x + side, 2.6, f"φ{agent}" + (f" and z{agent}" if name == "IBORM" else ""))
            learns = total or d.box(x + side, 0.3, "learns by itself", "loss")
            d.arrows(seen, shared, d.box(x + side, 1.1, value + agent), learns)
    return d


def policy_gradient() -> Diagram:
    d = Diagram(9.8, 2.7)
    actor, play = (
        d.box(0.9, 1.9, "actor π", "network"),
        d.box(3.1, 1.9, "play a batch,\ndrawing from π"),
    )
    advantage = d.box(5.7, 1.9, "advantage A: better\nor worse than usual?")
    climb = d.box(8.5, 1.9, "several steps up\nthe clipped objective", "loss")
    d.arrows(actor, play, advantage, climb)
    d.arrows(play, d.box(4.4, 0.9, "critic V", "network"), advantage)
    d.arrows(climb, actor, bend=-0.38, dashed=True)
    return d


def partners() -> Diagram:
    d = Diagram(9.4, 2.6)
    learner = d.box(4.7, 1.3, "the learner", "network")
    d.box(1.4, 2.35, "it trains with", "words")
    d.box(8, 2.35, "it is tested with", "words")
    d.arrows(d.box(1.4, 1.7, "a copy of itself, or"), learner)
    d.arrows(d.box(1.4, 0.7, "top, left and nearest"), learner)
    d.arrows(learner, d.box(8, 1.7, "itself, or another run", "loss"))
    d.arrows(learner, d.box(8, 0.7, "bottom, right and farthest", "loss"))
    return d


def your_own() -> Diagram:
    d = Diagram(9.6, 2.6)
    train, run = (
        d.box(4.5, 1.3, "tinyiborm train,\nor sweep", "words"),
        d.box(6.6, 1.3, "run folders"),
    )
    d.arrows(d.box(1.5, 2, "a task: reset, observe, step\n--env hunt:StagHunt"), train, run)
    d.arrows(d.box(1.5, 0.6, "a method: one override\n--algo hunt:Optimist", "network"), train)
    for y, command in (2.1, "eval"), (1.3, "plot"), (0.5, "a table of seeds"):
        d.arrows(run, d.box(8.6, y, command, "loss"))
    return d


DIAGRAMS = [two_tables, networks, dqn, the_task, hindsight, mine, bottleneck, update]
DIAGRAMS += [three_learners, policy_gradient, partners, your_own]

if __name__ == "__main__":
    for lesson, draw in enumerate(DIAGRAMS, 1):
        draw().figure.savefig(OUT / f"diagram{lesson}.png", dpi=100)
