import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from seqenvs.errors import InputError
from seqenvs.tsp.drawing import draw_tour

SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


def drawn(*arguments, **options):
    canvas = FigureCanvasAgg(Figure(figsize=(2, 2)))
    axes = canvas.figure.add_subplot()
    draw_tour(axes, *arguments, **options)
    canvas.draw()
    return axes, np.array(canvas.buffer_rgba())


@pytest.mark.parametrize("dim", [1, 2, 5])
def test_each_stage_looks_different_in_a_steady_frame(dim):
    coords = np.random.default_rng(0).random((4, dim))
    stages = [drawn(coords, [2, 0, 3, 1][:k], closed=False, directed=True) for k in (0, 1, 2, 4)]
    assert len({pixels.tobytes() for _, pixels in stages}) == 4
    assert len({axes.axis() for axes, _ in stages}) == 1


def test_the_line_and_marks_follow_the_tour():
    axes, _ = drawn(SQUARE, [1, 3, 2], closed=False)
    marks = {mark.get_label(): mark.get_offsets().tolist() for mark in axes.collections}
    assert (marks["start"], marks["current"]) == ([[1, 0]], [[1, 1]])
    assert axes.lines[0].get_xydata()[[0, 2, -1]].tolist() == [[1, 0], [0, 1], [1, 1]]
    axes, _ = drawn(SQUARE, [1, 3, 2, 0], closed=True)
    assert axes.lines[0].get_xydata()[-1].tolist() == [1, 0]


def test_text_that_looks_like_mathematics_stays_text():
    broken = r"$\nosuch{$"
    axes, _ = drawn(SQUARE, [], closed=True, title=broken, labels=[broken] * 4)
    assert {axes.get_title(), *(text.get_text() for text in axes.texts)} == {broken}


def test_a_stop_that_is_no_city_is_refused():
    with pytest.raises(InputError, match="from 0 to 3"):
        drawn(SQUARE, [0, -1], closed=False)


def test_a_name_that_would_cover_another_is_left_out():
    coords = np.array([[0, 0], [0.001, 0], [1, 1]])
    axes, _ = drawn(coords, [], closed=False, labels=["Buda", "Pest", "Wien"])
    assert [text.get_text() for text in axes.texts] == ["Buda", "Wien"]
