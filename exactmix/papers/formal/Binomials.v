(** Sums over all outcomes of n coins, of a function of the number of heads less n/2. *)
From Formal Require Export Numbers.

Lemma binomial_0 n : binomial n 0 = 1.
Proof. now destruct n. Qed.

Lemma binomial_at_least n k : indicator (k <= n)%nat <= binomial n k.
Proof.
  revert k. induction n as [| n IH]; intros [| k]; try apply indicator_range; simpl.
  - rewrite indicator_no by lia. lra.
  - rewrite (indicator_iff _ (k <= n)%nat) by lia.
    pose proof (IH k). pose proof (IH (S k)). pose proof (indicator_range (S k <= n)%nat). lra.
Qed.

Lemma binomial_above n k : (n < k)%nat -> binomial n k = 0.
Proof.
  revert k. induction n as [| n IH]; intros [| k] above; try lia; simpl; [reflexivity |].
  rewrite !IH by lia. ring.
Qed.

Lemma binomial_all n : binomial n n = 1.
Proof. induction n as [| n IH]; simpl; [reflexivity |]. rewrite IH, binomial_above by lia. ring. Qed.

Lemma binomial_range n k : 0 <= binomial n k <= 2 ^ n.
Proof.
  revert k. induction n as [| n IH]; intros [| k]; simpl; try lra.
  - pose proof (pow_R1_Rle 2 n). lra.
  - pose proof (IH k). pose proof (IH (S k)). lra.
Qed.

Definition coins (n : nat) (f : R -> R) := sum (range (S n)) (fun k => binomial n k * f (INR k - INR n / 2)).

Lemma coins_ext n f g : (forall x, f x = g x) -> coins n f = coins n g.
Proof. intros same. apply sum_ext; intros. now rewrite same. Qed.

Lemma coins_scale n c f : coins n (fun x => c * f x) = c * coins n f.
Proof. unfold coins. rewrite <- sum_scale_l. apply sum_ext; intros. ring. Qed.

Lemma coins_0 f : coins 0 f = f 0.
Proof. unfold coins; simpl. replace (0 - 0 / 2) with 0; lra. Qed.

(** Pascal's rule. *)
Lemma coins_S n f : coins (S n) f = coins n (fun x => f (x - 1 / 2)) + coins n (fun x => f (x + 1 / 2)).
Proof.
  set (g k := f (INR k - INR (S n) / 2)).
  transitivity (sum (range (S (S n))) (fun k => binomial n k * g k)
    + sum (range (S n)) (fun k => binomial n k * g (S k))).
  - unfold coins. rewrite !(sum_range_first (S n)), !binomial_0, Rplus_assoc, <- sum_plus. f_equal.
    apply sum_ext; intros. unfold g. cbn [binomial]. ring.
  - rewrite sum_range_last, (binomial_above n (S n)), Rmult_0_l, Rplus_0_r by lia.
    f_equal; apply sum_ext; intros k _; unfold g; rewrite !S_INR; do 2 f_equal; lra.
Qed.

Lemma coins_mirror n f : coins n (fun x => f (- x)) = coins n f.
Proof.
  revert f. induction n as [| n IH]; intros f.
  - now rewrite !coins_0, Ropp_0.
  - rewrite !coins_S, Rplus_comm. f_equal; rewrite <- IH; apply coins_ext; intros; f_equal; lra.
Qed.

Lemma coins_exp n y : coins n (fun x => exp (y * x)) = (2 * cosh (y / 2)) ^ n.
Proof.
  induction n as [| n IH].
  - now rewrite coins_0, Rmult_0_r, exp_0.
  - rewrite coins_S, <- tech_pow_Rmult, <- IH.
    replace (2 * cosh (y / 2)) with (exp (- (y / 2)) + exp (y / 2)) by (unfold cosh; lra).
    rewrite Rmult_plus_distr_r, <- !coins_scale.
    f_equal; apply coins_ext; intros; rewrite <- exp_plus; f_equal; lra.
Qed.

Lemma coins_one n : coins n (fun _ => 1) = 2 ^ n.
Proof.
  induction n as [| n IH]; [apply coins_0 |]. rewrite coins_S, IH. simpl. ring.
Qed.

Lemma coins_ge_term n k f : (forall x, 0 <= f x) -> (k <= n)%nat -> binomial n k * f (INR k - INR n / 2) <= coins n f.
Proof.
  intros nonneg small. apply (sum_ge_term _ (fun k => binomial n k * f (INR k - INR n / 2))).
  - intros. apply Rmult_le_pos; [apply binomial_range | apply nonneg].
  - apply in_range. lia.
Qed.

(** One of the n + 1 terms is at least their average. *)
Lemma coins_le_term n f : exists k, (k <= n)%nat /\ coins n f <= (INR n + 1) * (binomial n k * f (INR k - INR n / 2)).
Proof.
  set (term k := binomial n k * f (INR k - INR n / 2)).
  assert (best : forall l, exists k, (k <= l)%nat /\ forall j, (j <= l)%nat -> term j <= term k).
  { induction l as [| l (k & small & top)].
    - exists O. split; [lia |]. intros j ->%Nat.le_0_r. lra.
    - destruct (Rle_dec (term (S l)) (term k)); [exists k | exists (S l)];
        (split; [lia |]); intros j [?%top | ->]%Nat.le_succ_r; lra. }
  destruct (best n) as (k & small & top). exists k. split; [assumption |].
  rewrite <- S_INR, <- sum_range_const. apply sum_le; intros j ?%in_range. apply top. lia.
Qed.

(** At most half of an even function's sum comes from a majority of heads. *)
Lemma coins_half n f : (forall x, 0 <= f x) -> (forall x, f (- x) = f x) ->
  2 * coins n (fun x => f x * indicator (0 < x)) <= coins n f.
Proof.
  intros nonneg even. rewrite double. rewrite <- coins_mirror at 1. unfold coins. rewrite <- sum_plus.
  apply sum_le; intros k _. rewrite <- Rmult_plus_distr_l. apply Rmult_le_compat_l; [apply binomial_range |].
  set (x := INR k - INR n / 2). rewrite even. specialize (nonneg x).
  destruct (indicator_cases (0 < x)) as [(? & ->) | (? & ->)],
    (indicator_cases (0 < - x)) as [(? & ->) | (? & ->)]; lra.
Qed.
