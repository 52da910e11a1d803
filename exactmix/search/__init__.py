"""The search for counterexamples (propose, climb, shrink, certify), their replay, and parameter sweeps.

A hunt is a fixed sequence of rounds of 500 to 3,000 models. The first rounds propose only small models.

1. Propose weights in nine patterns, such as rank one, sparse, twins and two blocks, at scales from 0.001 to
   50, with zero, centred, random or extreme biases. A catalogue's claim adds some of its own instances.
2. Climb from the best proposal, in floats: bisection to the edge of a hypothesis, single steps in whole
   parameters and the start, SLSQP and then Nelder–Mead. For the climb, τ is the time at which d, interpolated
   between steps, crosses ε, and `ceil` and `floor` are dropped.
3. Certify a few apparent violations, and a few models that floats cannot read, with an estimated 2 s for each
   quantity. The first certified violation ends the search. For a best constant, each round's best are
   certified, and the last fifth of the budget climbs on from the best of all.
4. Shrink to fewer units, more zeros and shorter decimals, and certify again. For that the tightest instance
   may give up 2% of its slack, and a best value a millionth of itself.

Proposed softmax units have 2 to 4 values, and proposed DBMs up to 4 layers. On graphs, q is kept small enough
for a few hundred states. A proposed `mrf` may have zeros, mixed alphabets and factors of three units, and
half are pairwise and bipartite.

There is no climb, and each proposal is certified, for a sampler of your own, for a sampler other than
`alternating` past 1,024 states, and for a `Quantity` with no `approx`.

The tests require the search to refute four of the paper's bounds without the catalogue's witnesses or
instances, two half-repairs of one, and two sharp bounds shaved by 1%. Each must fall on ten seeds out of ten,
at the default budget.
"""
