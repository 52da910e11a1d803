(** Lemma 7. Lemma 4's constants hold for softmax units too, and the factor for the pairs is at least 1. *)
From Formal Require Export Lemma4.
From Formal Require Import Binomials.

Lemma pairs_of_values M : is_softmax_rbm M -> 1 <= binomial (values M) 2.
Proof.
  intros (K & n & m & W & a & b & [two _] & ->). rewrite <- (indicator_yes _ two). apply binomial_at_least.
Qed.

Theorem lemma_7 M : is_softmax_rbm M ->
  h_contractive M (best_c2 M hamming hamming) /\ v_contractive M (best_c1 M hamming hamming)
  /\ best_c2 M hamming hamming <= norm1 (transpose (weights M)) / 2
  /\ best_c1 M hamming hamming <= binomial (values M) 2 * norm1 (weights M) / 2.
Proof.
  intros family. pose proof (softmax_pairwise M family) as pairs.
  destruct (best_couplings_exist M pairs), (half_norms M pairs). repeat (split; [assumption |]).
  pose proof (pairs_of_values M family). pose proof (norm1_nonneg (weights M)). nra.
Qed.
