"""The catalogues that ship with exactmix, one package for each paper, and their proofs in Coq."""
