"""Headers and indices that are numbers: each gives the right weights, or a message that names the doubt."""

from fractions import Fraction

import pytest

import exactmix as em

WEIGHTS = {"layout": "visible-by-hidden"}
W = [[0.5, -1.25], [3, 0.75], [2, -4]]


@pytest.mark.parametrize(
    ("text", "weights"),
    [
        ("0,1\n0.5,-1.25\n3.0,0.75\n2.0,-4.0\n", W),
        ("0\n0.5\n3.0\n", [[0.5], [3]]),
        ("0,0.5,-1.25\n1,3.0,0.75\n", W[:2]),
        ("pixel,h1,h2\n4,0.5,-1.25\n17,3.0,0.75\n23,2.0,-4.0\n", W),
        ("pixel,0,1\n4,0.5,-1.25\n17,3,0.75\n23,2,-4\n", W),
        ('"4" 0.5 -1.25\n"17" 3 0.75\n"23" 2 -4\n', W),
        ('"V1" "V2"\n"4" 0.5 -1.25\n"17" 3 0.75\n"23" 2 -4\n', W),
        ('"7" "9"\n"4" 0.5 -1.25\n"17" 3 0.75\n"23" 2 -4\n', W),
        ('"7","9"\n0.5,-1.25\n3,0.75\n2,-4\n', W),
        ("18-25,0.5,-1.25\n26-64,3,0.75\n65+,2,-4\n", W),
        ("2026-10-11,0.5,-1.25\n1/2/2026,3,0.75\n1.2.2026,2,-4\n", W),
        ("0-0.5,0.5-1\n0.5,-1.25\n3,0.75\n2,-4\n", W),
        ("h1,h2\n0,1\n1,0\n", [[0, 1], [1, 0]]),
        ("My weights\n1 7 3\n4 -5 6\n", [[1, 7, 3], [4, -5, 6]]),
        ("1,2\n3,4\n", [[1, 2], [3, 4]]),
        ("1,0.5\n2,0.25\n", [[1, 0.5], [2, 0.25]]),
        ("1-0.25,0.5+1e-1\n(3)-(1),1-1/8\n", [[0.75, Fraction(3, 5)], [2, 0.875]]),
    ],
)
def test_frames_give_their_weights(saved, text, weights):
    assert em.load(saved("w.csv", text), **WEIGHTS).W.tolist() == weights


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,1\n0.5,-1.25\n", "may be a header"),
        ("0\n5\n-3\n", "may be a header"),
        ("10,20\n0.5,3.0\n", "may be a header"),
        ("0,5,-1\n1,3,7\n", "may be an index"),
        ("cell,h0,h1\n4,5,-1\n17,3,7\n", "may be an index"),
        ("4,0.5\n17,1.5\n23,2.5\n", "may be an index"),
        ("2,1\n-3,6\n", "--decimal comma"),
        ("pixel,h1,h2\n4,5,-1\n17,3,7\n", "may be an index"),
        ("cell,left,right\n4,0.5,-1.5\n17,3.5,7.5\n", "may be an index"),
        ("4,0.5,-1.25\n17,3.0,0.75\n", "may be an index"),
        (",,h1\n0,0,0.5\n0,1,0.25\n", "more than one column of labels"),
        ("0,5\n1,25\n-0,75\n", "--decimal comma"),
        ("w\n1,5\n2,5\n", "--decimal comma"),
        ("0.5,18-25\n1,2\n", "a range or a date"),
    ],
)
def test_a_frame_that_could_be_read_two_ways_is_refused(saved, refusal, text, cause):
    assert cause in refusal(saved("w.csv", text), **WEIGHTS)


def test_the_option_settles_one_column_of_commas(saved):
    path = saved("w.csv", "0,5\n1,25\n-0,75\n")
    assert em.load(path, decimal="comma", **WEIGHTS).W.tolist() == [[0.5], [1.25], [-0.75]]
    assert em.load(saved("v.csv", "3,5\n1,25\n"), decimal="point", **WEIGHTS).W.tolist() == [[3, 5], [1, 25]]
