(** Lemma 4, which is also the poster's lemma. S1 gives half of each constant. *)
From Formal Require Export S1.

Lemma half_norms M : pairwise M ->
  best_c1 M hamming hamming <= norm1 (weights M) / 2
  /\ best_c2 M hamming hamming <= norm1 (transpose (weights M)) / 2.
Proof.
  intros constants%contraction_constants. pose proof (influences_le M).
  pose proof (norm1_nonneg (weights M)). pose proof (norm1_nonneg (transpose (weights M))). lra.
Qed.

Theorem lemma_4 M : is_rbm M ->
  v_contractive M (best_c1 M hamming hamming) /\ h_contractive M (best_c2 M hamming hamming)
  /\ best_c1 M hamming hamming <= norm1 (weights M) / 2
  /\ best_c2 M hamming hamming <= norm1 (transpose (weights M)) / 2.
Proof. intros family%rbm_pairwise. destruct (best_couplings_exist M family). auto using half_norms. Qed.
