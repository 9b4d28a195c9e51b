import tinyiborm


def test_an_evaluation_reports_its_progress():
    seen = []
    tinyiborm.evaluate(
        "rank", episodes=1500, watch=lambda done, total, _: seen.append(done / total)
    )
    assert seen == [1 / 3, 2 / 3, 1]
