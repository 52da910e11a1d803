"""The printed statements about finite chains: Sections 2, 3 and 5, Lemma 22, and the poster."""

from exactmix.paper.discrete import rbms

CLAIMS = (*rbms.CLAIMS,)
