(** Indicators, finite sums and maxima. *)
From Coq Require Export Lra Lia Psatz.
From Formal Require Export Definitions.

(** * Indicators *)

Lemma indicator_yes (P : Prop) : P -> indicator P = 1.
Proof. unfold indicator; destruct (decide P); tauto. Qed.

Lemma indicator_no (P : Prop) : ~ P -> indicator P = 0.
Proof. unfold indicator; destruct (decide P); tauto. Qed.

Lemma indicator_cases (P : Prop) : P /\ indicator P = 1 \/ ~ P /\ indicator P = 0.
Proof. unfold indicator; destruct (decide P); auto. Qed.

Lemma indicator_range (P : Prop) : 0 <= indicator P <= 1.
Proof. unfold indicator; destruct (decide P); lra. Qed.

Lemma indicator_not (P : Prop) : indicator (~ P) = 1 - indicator P.
Proof. unfold indicator; destruct (decide P), (decide (~ P)); try tauto; lra. Qed.

Lemma indicator_iff (P Q : Prop) : (P <-> Q) -> indicator P = indicator Q.
Proof. unfold indicator; destruct (decide P), (decide Q); tauto. Qed.

(** * Sums *)

Section Sums.
  Context {X : Type}.
  Implicit Types (l : list X) (f g : X -> R).

  Lemma sum_cons x l f : sum (x :: l) f = f x + sum l f.
  Proof. reflexivity. Qed.

  Lemma sum_ext l f g : (forall x, In x l -> f x = g x) -> sum l f = sum l g.
  Proof. induction l; simpl; intros; f_equal; auto. Qed.

  Lemma sum_le l f g : (forall x, In x l -> f x <= g x) -> sum l f <= sum l g.
  Proof. induction l; simpl; intros; [lra | apply Rplus_le_compat; auto]. Qed.

  Lemma sum_const l c : sum l (fun _ => c) = INR (length l) * c.
  Proof. induction l; cbn [length]; rewrite ?S_INR; simpl; lra. Qed.

  Lemma sum_zero l f : (forall x, In x l -> f x = 0) -> sum l f = 0.
  Proof. intros zero. rewrite (sum_ext _ _ _ zero), sum_const. ring. Qed.

  Lemma sum_plus l f g : sum l (fun x => f x + g x) = sum l f + sum l g.
  Proof. induction l; simpl; lra. Qed.

  Lemma sum_minus l f g : sum l (fun x => f x - g x) = sum l f - sum l g.
  Proof. induction l; simpl; lra. Qed.

  Lemma sum_scale_l l c f : sum l (fun x => c * f x) = c * sum l f.
  Proof. induction l; simpl; lra. Qed.

  Lemma sum_scale_r l c f : sum l (fun x => f x * c) = sum l f * c.
  Proof. induction l; simpl; lra. Qed.

  Lemma sum_div l c f : sum l (fun x => f x / c) = sum l f / c.
  Proof. apply sum_scale_r. Qed.

  Lemma sum_app l l' f : sum (l ++ l') f = sum l f + sum l' f.
  Proof. induction l; simpl; lra. Qed.

  Lemma sum_map {Y} (l : list Y) (u : Y -> X) f : sum (map u l) f = sum l (fun y => f (u y)).
  Proof. induction l; simpl; lra. Qed.

  Lemma sum_flat_map {Y} (l : list Y) (u : Y -> list X) f :
    sum (flat_map u l) f = sum l (fun y => sum (u y) f).
  Proof. induction l; simpl; rewrite ?sum_app; lra. Qed.

  Lemma sum_abs l f : Rabs (sum l f) <= sum l (fun x => Rabs (f x)).
  Proof.
    induction l as [| x l IH]; simpl.
    - rewrite Rabs_R0. lra.
    - pose proof (Rabs_triang (f x) (sum l f)). lra.
  Qed.

  Lemma sum_nonneg l f : (forall x, In x l -> 0 <= f x) -> 0 <= sum l f.
  Proof. intros nonneg. apply sum_le in nonneg. rewrite sum_const in nonneg. lra. Qed.

  Lemma sum_ge_term l f x : (forall y, In y l -> 0 <= f y) -> In x l -> f x <= sum l f.
  Proof.
    induction l as [| y l IH]; simpl; intros nonneg []; subst.
    - assert (0 <= sum l f) by (apply sum_nonneg; auto). lra.
    - assert (0 <= f y /\ f x <= sum l f) by auto. lra.
  Qed.

  Lemma sum_pos l f x : In x l -> (forall y, In y l -> 0 < f y) -> 0 < sum l f.
  Proof. intros member pos. apply Rlt_le_trans with (f x); auto using sum_ge_term, Rlt_le. Qed.

  Lemma sum_pick l x f : NoDup l -> In x l -> sum l (fun y => indicator (x = y) * f y) = f x.
  Proof.
    induction 1 as [| y l fresh _ IH]; simpl; intros []; subst.
    - rewrite indicator_yes, sum_zero; [ring | | reflexivity].
      intros z member. rewrite indicator_no by congruence. ring.
    - rewrite IH, indicator_no by congruence. ring.
  Qed.

  Lemma sum_pick' l x f : NoDup l -> In x l -> sum l (fun y => indicator (y = x) * f y) = f x.
  Proof.
    intros distinct member. rewrite <- (sum_pick l x f) by assumption.
    apply sum_ext; intros y _. f_equal. now apply indicator_iff.
  Qed.
End Sums.

Lemma sum_swap {X Y} (l : list X) (l' : list Y) (f : X -> Y -> R) :
  sum l (fun x => sum l' (fun y => f x y)) = sum l' (fun y => sum l (fun x => f x y)).
Proof. induction l; simpl; [now rewrite sum_zero | now rewrite sum_plus, IHl]. Qed.

Lemma sum_pairs {X Y} (l : list X) (l' : list Y) f :
  sum (list_prod l l') f = sum l (fun x => sum l' (fun y => f (x, y))).
Proof. induction l; simpl; rewrite ?sum_app, ?sum_map; lra. Qed.

Lemma sum_times_sum {X Y} (l : list X) (l' : list Y) f g :
  sum l (fun x => sum l' (fun y => f x * g y)) = sum l f * sum l' g.
Proof. rewrite <- sum_scale_r. apply sum_ext; intros. apply sum_scale_l. Qed.

(** * Ranges and pairs *)

Lemma in_range n i : In i (range n) <-> (i < n)%nat.
Proof. unfold range. rewrite in_seq. lia. Qed.

Lemma range_NoDup n : NoDup (range n).
Proof. apply seq_NoDup. Qed.

Lemma sum_range_const n c : sum (range n) (fun _ => c) = INR n * c.
Proof. unfold range. now rewrite sum_const, seq_length. Qed.

Lemma sum_range_first n f : sum (range (S n)) f = f O + sum (range n) (fun i => f (S i)).
Proof. unfold range; simpl. now rewrite <- seq_shift, sum_map. Qed.

Lemma sum_range_last n f : sum (range (S n)) f = sum (range n) f + f n.
Proof. unfold range. rewrite seq_S, sum_app. simpl. ring. Qed.

Lemma sum_range_plus n m f : sum (range (n + m)) f = sum (range n) f + sum (range m) (fun i => f (n + i)%nat).
Proof.
  induction m as [| m IH]; [rewrite Nat.add_0_r; simpl; ring |].
  rewrite Nat.add_succ_r, !sum_range_last, IH. ring.
Qed.

(** A sum in which only one term can differ from 0. *)
Lemma sum_single n f k : (k < n)%nat -> (forall l, (l < n)%nat -> l <> k -> f l = 0) -> sum (range n) f = f k.
Proof.
  intros inside%in_range others. rewrite <- (sum_pick _ k f (range_NoDup n) inside).
  apply sum_ext; intros l ?%in_range.
  destruct (indicator_cases (k = l)) as [(_ & ->) | (? & ->)]; [| rewrite others by auto]; ring.
Qed.

Lemma NoDup_tagged {X Y Z} (tag : X -> Y -> Z) l l' :
  (forall x y x' y', tag x y = tag x' y' -> x = x' /\ y = y') ->
  NoDup l -> NoDup l' -> NoDup (flat_map (fun x => map (tag x) l') l).
Proof.
  intros injective distinct distinct'.
  induction distinct as [| x l fresh _ IH]; simpl; [constructor |].
  assert (prefix : forall k, NoDup k -> NoDup (map (tag x) k ++ flat_map (fun x => map (tag x) l') l)); auto.
  induction 1 as [| y k fresh' _ IH']; simpl; [assumption | constructor; [| assumption]].
  rewrite in_app_iff, in_map_iff, in_flat_map.
  intros [(y' & same & member) | (x' & member & (y' & same & _)%in_map_iff)];
    apply injective in same as [? ?]; congruence.
Qed.

Lemma pairs_NoDup {X Y} (l : list X) (l' : list Y) : NoDup l -> NoDup l' -> NoDup (list_prod l l').
Proof.
  replace (list_prod l l') with (flat_map (fun x => map (pair x) l') l) by (induction l; simpl; f_equal; auto).
  apply NoDup_tagged. now intros * [= -> ->].
Qed.

(** * Maxima *)

Section Largest.
  Context {X : Type}.
  Implicit Types (l : list X) (f g : X -> R).

  Lemma largest_nonneg l f : 0 <= largest l f.
  Proof. induction l; simpl; [lra | apply Rmax_Rle; auto]. Qed.

  Lemma largest_ge l f x : In x l -> f x <= largest l f.
  Proof. induction l; simpl; intros []; subst; apply Rmax_Rle; auto using Rle_refl. Qed.

  Lemma largest_le l f c : 0 <= c -> (forall x, In x l -> f x <= c) -> largest l f <= c.
  Proof. induction l; simpl; intros; [assumption | apply Rmax_lub; auto]. Qed.

  Lemma largest_lt l f c : 0 < c -> (forall x, In x l -> f x < c) -> largest l f < c.
  Proof. induction l; simpl; intros; [assumption | apply Rmax_lub_lt; auto]. Qed.

  Lemma largest_ext l f g : (forall x, In x l -> f x = g x) -> largest l f = largest l g.
  Proof. induction l; simpl; intros; f_equal; auto. Qed.

  Lemma positive_lower_bound l f :
    (forall x, In x l -> 0 < f x) -> exists c, 0 < c /\ forall x, In x l -> c <= f x.
  Proof.
    induction l as [| y l IH]; simpl; intros pos.
    - exists 1. split; [lra | tauto].
    - destruct IH as (c & c_pos & below); auto.
      exists (Rmin (f y) c). split; [apply Rmin_pos; auto |].
      intros x [-> | member]; [apply Rmin_l | eauto using Rle_trans, Rmin_r].
  Qed.
End Largest.

Lemma largest_ge2 {X Y} (l : list X) (l' : list Y) (f : X -> Y -> R) x y :
  In x l -> In y l' -> f x y <= largest l (fun x => largest l' (f x)).
Proof.
  intros in_l in_l'. apply Rle_trans with (largest l' (f x)); [now apply largest_ge |].
  now apply (largest_ge l (fun x => largest l' (f x))).
Qed.
