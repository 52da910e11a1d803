(** Every word that the statements use, beyond Coq's own real numbers and lists.
    This is the only file that a reader has to audit: Coq checks the others. *)
From Coq Require Export Reals List.
From Coq Require Import Classical.
Export ListNotations.
Open Scope R_scope.

(** * Numbers *)

Definition decide (P : Prop) : {P} + {~ P} :=
  match ClassicalDedekindReals.sig_not_dec P with left yes => left (NNPP P yes) | right no => right no end.
Definition indicator (P : Prop) : R := if decide P then 1 else 0.

(** The supremum and the infimum. Both are 0 where there is none. *)
Definition sup (E : R -> Prop) : R :=
  match decide (bound E), decide (exists x, E x) with
  | left bounded, left inhabited => proj1_sig (completeness E bounded inhabited)
  | _, _ => 0
  end.
Definition inf (E : R -> Prop) : R := - sup (fun x => E (- x)).
Definition first_time (P : nat -> Prop) : R := inf (fun r => exists t, P t /\ r = INR t).

Definition range (n : nat) : list nat := seq 0 n. (* 0, ..., n - 1 *)
Definition sum {X} (l : list X) (f : X -> R) : R := fold_right (fun x s => f x + s) 0 l.
(** The largest of 0 and the values of f. *)
Definition largest {X} (l : list X) (f : X -> R) : R := fold_right (fun x s => Rmax (f x) s) 0 l.

Definition floor (x : R) : R := IZR (up x) - 1. (* [up x] is the least integer above x. *)
Definition ceil (x : R) : R := - floor (- x).
Fixpoint binomial (n k : nat) : R :=
  match n, k with _, O => 1 | O, S _ => 0 | S n', S k' => binomial n' k' + binomial n' k end.
Definition sigmoid (x : R) := 1 / (1 + exp (- x)).
Definition logit (p : R) := ln (p / (1 - p)).

(** * Matrices, indexed from 0. A vector is a matrix with one column. *)

Record matrix := Matrix { rows : nat; cols : nat; entry :> nat -> nat -> R }.
Definition column (n : nat) (x : nat -> R) := Matrix n 1 (fun i _ => x i).
Definition transpose (A : matrix) := Matrix (cols A) (rows A) (fun j i => A i j).
Definition product (A B : matrix) :=
  Matrix (rows A) (cols B) (fun i k => sum (range (cols A)) (fun j => A i j * B j k)).
Definition each (f : R -> R) (A : matrix) := Matrix (rows A) (cols A) (fun i j => f (A i j)).
Definition each2 (f : R -> R -> R) (A B : matrix) := Matrix (rows A) (cols A) (fun i j => f (A i j) (B i j)).
Definition add_column (c A : matrix) := Matrix (rows A) (cols A) (fun i j => c i O + A i j).
(** One column for each x of the list, with the entries f x 0, ..., f x (n - 1). *)
Definition table {X} (n : nat) (l : list X) (f : X -> nat -> R) :=
  Matrix n (length l) (fun i s => nth s (map (fun x => f x i) l) 0).
Definition same_shape (A B : matrix) := rows A = rows B /\ cols A = cols B.
Definition every (P : R -> Prop) (A : matrix) :=
  forall i j, (i < rows A)%nat -> (j < cols A)%nat -> P (A i j).
Definition every2 (P : R -> R -> Prop) (A B : matrix) :=
  same_shape A B /\ forall i j, (i < rows A)%nat -> (j < cols A)%nat -> P (A i j) (B i j).

Definition row_sums (A : matrix) := column (rows A) (fun i => sum (range (cols A)) (A i)).
Definition total (A : matrix) := sum (range (rows A)) (fun i => sum (range (cols A)) (A i)).
Definition norm1 (A : matrix) :=
  largest (range (cols A)) (fun j => sum (range (rows A)) (fun i => Rabs (A i j))).
Definition normmax (A : matrix) :=
  largest (range (rows A)) (fun i => largest (range (cols A)) (fun j => Rabs (A i j))).
Definition normF (A : matrix) := sqrt (total (each (fun x => x ^ 2) A)).
Definition norm2 (A : matrix) :=
  sup (fun r => exists x, normF (column (cols A) x) <= 1 /\ r = normF (product A (column (cols A) x))).

(** * Laws and couplings on a list of outcomes *)

Section Laws.
  Context {X : Type} (outcomes : list X).
  Definition is_law (p : X -> R) := (forall x, In x outcomes -> 0 <= p x) /\ sum outcomes p = 1.
  Definition mean (p f : X -> R) := sum outcomes (fun x => p x * f x).
  Definition TV (p q : X -> R) := sum outcomes (fun x => Rabs (p x - q x)) / 2.

  Definition is_coupling (p q : X -> R) (J : X -> X -> R) :=
    (forall x y, In x outcomes -> In y outcomes -> 0 <= J x y)
    /\ (forall x, In x outcomes -> sum outcomes (fun y => J x y) = p x)
    /\ (forall y, In y outcomes -> sum outcomes (fun x => J x y) = q y).
  Definition cost (d J : X -> X -> R) := sum outcomes (fun x => sum outcomes (fun y => J x y * d x y)).
  (** The least mean distance that a coupling of p and q can have. *)
  Definition transport (d : X -> X -> R) (p q : X -> R) :=
    inf (fun r => exists J, is_coupling p q J /\ r = cost d J).
  (** The common mass stays on the diagonal, and the rest is paired independently. *)
  Definition maximal_coupling (p q : X -> R) (x y : X) :=
    indicator (x = y) * Rmin (p x) (q x) + Rmax (p x - q x) 0 * Rmax (q y - p y) 0 / TV p q.

  Definition is_semimetric (d : X -> X -> R) := forall x y, In x outcomes -> In y outcomes ->
    d x y = d y x /\ (x = y -> d x y = 0) /\ (x <> y -> 0 < d x y).
  Definition least_distance (d : X -> X -> R) :=
    inf (fun r => exists x y, In x outcomes /\ In y outcomes /\ x <> y /\ r = d x y).
  Definition greatest_distance (d : X -> X -> R) := largest outcomes (fun x => largest outcomes (d x)).

  (** The probability of y after t steps of P from x. *)
  Fixpoint after (P : X -> X -> R) (t : nat) (x y : X) : R :=
    match t with O => indicator (x = y) | S s => mean (P x) (fun z => after P s z y) end.
End Laws.

(** A conditional P draws from [drawn], given a member of [given]. *)
Section Contraction.
  Context {X Y : Type} (given : list X) (d : X -> X -> R) (drawn : list Y) (d' : Y -> Y -> R) (P : X -> Y -> R).
  Definition contractive (c : R) := forall x y, In x given -> In y given ->
    exists J, is_coupling drawn (P x) (P y) J /\ cost drawn d' J <= c * d x y.
  (** The least such c. Equal states add x / 0 = 0. *)
  Definition best_constant :=
    largest given (fun x => largest given (fun y => transport drawn d' (P x) (P y) / d x y)).
End Contraction.

Definition disagreement (J : matrix) := cost (range (rows J)) (fun x y => indicator (x <> y)) J.
Definition maximal (mu nu : matrix) :=
  Matrix (rows mu) (rows mu) (maximal_coupling (range (rows mu)) (fun x => mu x O) (fun y => nu y O)).

(** * Finite Markov chains, each with a stationary law *)

Record chain {T : Type} := Chain { states : list T; step : T -> T -> R; pi : T -> R }.
Arguments chain : clear implicits.

Section Chains.
  Context {T : Type} (C : chain T).
  Notation X := (states C).
  Definition is_chain :=
    NoDup X /\ (forall x, In x X -> is_law X (step C x)) /\ is_law X (pi C)
    /\ forall y, In y X -> mean X (pi C) (fun x => step C x y) = pi C y.
  Definition law := after X (step C).
  Definition irreducible := forall x y, In x X -> In y X -> exists t, 0 < law t x y.
  Definition aperiodic :=
    forall x, In x X -> forall d, (forall t, 0 < law t x x -> Nat.divide d t) -> d = 1%nat.
  Definition ergodic := irreducible /\ aperiodic.
  Definition pi_min := inf (fun r => exists x, In x X /\ r = pi C x).

  Definition distance (t : nat) := largest X (fun x => TV X (law t x) (pi C)).
  Definition mixes (eps : R) := exists t, distance t < eps. (* So tau exists. *)
  Definition tau (eps : R) := first_time (fun t => distance t < eps).

  Definition mass (A : T -> Prop) := mean X (pi C) (fun x => indicator (A x)).
  Definition flow (A : T -> Prop) :=
    mean X (pi C) (fun x => indicator (A x) * mean X (step C x) (fun y => indicator (~ A y))).
  Definition conductance := inf (fun r => exists A, 0 < mass A <= 1 / 2 /\ r = flow A / mass A).

  (** a + ib has the eigenfunction f + ig. Mean 0 leaves out the eigenvalue 1 of the constants. *)
  Definition is_eigenvalue (a b : R) := exists f g,
    (exists x, In x X /\ (f x <> 0 \/ g x <> 0)) /\ mean X (pi C) f = 0 /\ mean X (pi C) g = 0
    /\ forall x, In x X -> mean X (step C x) f = a * f x - b * g x /\ mean X (step C x) g = b * f x + a * g x.
  Definition lambda2 := sup (fun r => exists a b, is_eigenvalue a b /\ r = sqrt (a ^ 2 + b ^ 2)).

  (** Q moves two copies of the chain together. *)
  Variable Q : T * T -> T * T -> R.
  Notation pairs := (list_prod X X).
  Definition is_markovian_coupling :=
    forall x y, In x X -> In y X -> is_coupling X (step C x) (step C y) (fun x' y' => Q (x, y) (x', y')).
  Definition failure (t : nat) :=
    largest pairs (fun start => mean pairs (after pairs Q t start) (fun z => indicator (fst z <> snd z))).
  Definition couples (eps : R) := exists t, failure t <= eps.
  Definition coupling_time (eps : R) := first_time (fun t => failure t <= eps).
End Chains.

(** * The alternating sampler of any two finite layers *)

(** The two conditionals need not come from one joint law. [joint] is a stationary law. *)
Record sampler {V H : Type} := Sampler {
  v_states : list V; h_states : list H; draw_h : V -> H -> R; draw_v : H -> V -> R; joint : V * H -> R }.
Arguments sampler : clear implicits.

Definition alternating {V H} (G : sampler V H) : chain (V * H) := {|
  states := list_prod (v_states G) (h_states G);
  step x y := draw_h G (fst x) (snd y) * draw_v G (snd y) (fst y);
  pi := joint G |}.

(** The last line says that every visible state can occur, as it must for P(h | v) to be defined. *)
Definition is_sampler {V H} (G : sampler V H) :=
  NoDup (v_states G) /\ NoDup (h_states G)
  /\ (forall v, In v (v_states G) -> is_law (h_states G) (draw_h G v))
  /\ (forall h, In h (h_states G) -> is_law (v_states G) (draw_v G h))
  /\ is_chain (alternating G)
  /\ forall v, In v (v_states G) -> exists h, In h (h_states G) /\ 0 < joint G (v, h).

(** * Models of two layers, and their alternating Gibbs sampler *)

(** A state of a layer lists the values of its units. [layers K n] is all of {0, ..., K - 1}^n. *)
Definition layer := list nat.
Fixpoint layers (K n : nat) : list layer :=
  match n with O => [[]] | S k => flat_map (fun x => map (cons x) (layers K k)) (range K) end.
Definition value (v : layer) (i : nat) : nat := nth i v O.
Definition bit (v : layer) (i : nat) : R := INR (value v i).
(** v, with unit i set to k. *)
Fixpoint put (v : layer) (i k : nat) : layer :=
  match v, i with [], _ => [] | _ :: u, O => k :: u | x :: u, S j => x :: put u j k end.
Definition hamming (v v' : layer) := sum (range (length v)) (fun i => indicator (value v i <> value v' i)).

(** [weights] is the matrix that the paper calls W. Visible units take [values] values, and hidden ones 2. *)
Record model := Model { values : nat; weights : matrix; log_weight : layer -> layer -> R }.

Section Gibbs.
  Variable M : model.
  Definition visible := rows (weights M).
  Definition hidden := cols (weights M).
  Definition visibles := layers (values M) visible.
  Definition hiddens := layers 2 hidden.
  Definition weight (v h : layer) := exp (log_weight M v h).
  Definition h_given (v h : layer) := weight v h / sum hiddens (fun h' => weight v h').
  Definition v_given (h v : layer) := weight v h / sum visibles (fun v' => weight v' h).
  Definition partition := sum visibles (fun v => sum hiddens (fun h => weight v h)).
  (** A state is a pair (v, h). One step draws h given v, and then v given that h. *)
  Definition gibbs : chain (layer * layer) := {|
    states := list_prod visibles hiddens;
    step x y := h_given (fst x) (snd y) * v_given (snd y) (fst y);
    pi x := weight (fst x) (snd x) / partition |}.

  (** The least c for which P(v | h), and P(h | v), is c-contractive. *)
  Definition best_c1 (d_v d_h : layer -> layer -> R) := best_constant hiddens d_h visibles d_v v_given.
  Definition best_c2 (d_v d_h : layer -> layer -> R) := best_constant visibles d_v hiddens d_h h_given.

  (** The sum of the entries of (A'A)^(t - 1) A', where A = tanh(|W| / 4). *)
  Definition influence (t : nat) :=
    let A := each (fun w => tanh (Rabs w / 4)) (weights M) in
    total (Nat.iter (t - 1) (product (product (transpose A) A)) (transpose A)).

  (** The probability that a unit has the value 1, given the other layer. *)
  Definition v_on (h : layer) (i : nat) := mean visibles (v_given h) (fun v => indicator (value v i = 1%nat)).
  Definition h_on (v : layer) (j : nat) := mean hiddens (h_given v) (fun h => indicator (value h j = 1%nat)).
  (** One column for each state, with a row for each visible unit and then for each hidden unit. *)
  Definition unit_table (on_v on_h : layer -> layer -> nat -> R) := table (visible + hidden) (states gibbs)
    (fun '(v, h) p => if p <? visible then on_v v h p else on_h v h (p - visible)%nat).
  Definition log_odds := unit_table (fun _ h i => logit (v_on h i)) (fun v _ j => logit (h_on v j)).
  Definition energies := transpose (table 1 (states gibbs) (fun '(v, h) _ => - log_weight M v h)).
End Gibbs.

Definition rbm (n m : nat) (W : nat -> nat -> R) (a b : nat -> R) := {|
  values := 2;
  weights := Matrix n m W;
  log_weight v h := sum (range n) (fun i => a i * bit v i) + sum (range m) (fun j => b j * bit h j)
    + sum (range n) (fun i => sum (range m) (fun j => bit v i * W i j * bit h j)) |}.

(** Value k of a visible unit has the weights [W k] and the biases [a k]. *)
Definition softmax_rbm (K n m : nat) (W : nat -> nat -> nat -> R) (a : nat -> nat -> R) (b : nat -> R) := {|
  values := K;
  weights := Matrix n m (fun i j =>
    largest (range K) (fun k => largest (range K) (fun l => Rabs (W k i j - W l i j))));
  log_weight v h := sum (range n) (fun i => a (value v i) i) + sum (range m) (fun j => b j * bit h j)
    + sum (range n) (fun i => sum (range m) (fun j => W (value v i) i j * bit h j)) |}.

(** Layers 0 to [depth], where [W k] joins layers k and k + 1.
    Layers 0, 2, ... make up v, and the others h. *)
Section Deep.
  Variables (depth : nat) (size : nat -> nat) (W : nat -> nat -> nat -> R) (bias : nat -> nat -> R).
  (** The place in v or h at which layer k starts. *)
  Fixpoint start (k : nat) : nat := match k with S (S l) => start l + size l | _ => O end.
  Definition deep_unit (v h : layer) (k i : nat) := bit (if Nat.even k then v else h) (start k + i).
  Definition over_edges (f : nat -> nat -> nat -> R) :=
    sum (range depth) (fun k => sum (range (size k)) (fun i => sum (range (size (S k))) (f k i))).
  (** A pair that belongs to layers k and k + 1, with the member for v first. *)
  Definition sides (k lower upper : nat) := if Nat.even k then (lower, upper) else (upper, lower).
  Definition dbm := {|
    values := 2;
    weights := let shape := sides depth (start (depth + 2)) (start (depth + 1)) in
      Matrix (fst shape) (snd shape) (fun p q =>
        over_edges (fun k i j => indicator (sides k (start k + i) (start (S k) + j) = (p, q)) * W k i j));
    log_weight v h :=
      sum (range (S depth)) (fun k => sum (range (size k)) (fun i => bias k i * deep_unit v h k i))
      + over_edges (fun k i j => deep_unit v h k i * W k i j * deep_unit v h (S k) j) |}.

  (** The vector for v (if [even]) or for h that has f k i at the place of unit i of layer k. *)
  Definition gather (even : bool) (f : nat -> nat -> R) (p : nat) := sum (range (S depth)) (fun k =>
    sum (range (size k)) (fun i => indicator (Nat.even k = even /\ (start k + i)%nat = p) * f k i)).
  Definition unrolled := rbm (visible dbm) (hidden dbm) (weights dbm) (gather true bias) (gather false bias).

  (** The sum of f w l j over the neighbours of unit i of layer k: unit j of layer l, joined with weight w. *)
  Definition over_neighbours (k i : nat) (f : R -> nat -> nat -> R) :=
    match k with O => 0 | S l => sum (range (size l)) (fun j => f (W l j i) l j) end
    + if k <? depth then sum (range (size (S k))) (fun j => f (W k i j) (S k) j) else 0.
  Definition stacked_logits :=
    let input v h k i := bias k i + over_neighbours k i (fun w l j => w * deep_unit v h l j) in
    unit_table dbm (fun v h => gather true (input v h)) (fun v h => gather false (input v h)).
  (** The largest total weight on one unit, in the layers of one parity. The paper counts layers from 1. *)
  Definition largest_load (parity : nat) := largest (range (S depth)) (fun k =>
    if Bool.eqb (Nat.even (S k)) (Nat.even parity)
    then largest (range (size k)) (fun i => over_neighbours k i (fun w _ _ => Rabs w)) else 0).
End Deep.

Definition is_rbm (M : model) := exists n m W a b, (1 <= n /\ 1 <= m)%nat /\ M = rbm n m W a b.
Definition is_softmax_rbm (M : model) :=
  exists K n m W a b, (2 <= K /\ 1 <= n /\ 1 <= m)%nat /\ M = softmax_rbm K n m W a b.
Definition is_dbm (M : model) := exists depth size W bias,
  (1 <= depth /\ forall k, k <= depth -> 1 <= size k)%nat /\ M = dbm depth size W bias.

(** * The alternating sampler of any two spaces *)

(** A law is given by the means of its tests, the functions with values in [0, 1]. No measure theory is
    used: all that is assumed of those means is [is_expectation]. Every outer integral obeys it. *)
Definition expectation (X : Type) := (X -> R) -> R.

Section Expectations.
  Context {X : Type}.
  Definition is_test (f : X -> R) := forall x, 0 <= f x <= 1.
  Definition is_expectation (E : expectation X) :=
    E (fun _ => 1) = 1 /\ forall f g h a b, is_test f -> is_test g -> is_test h -> 0 <= a -> 0 <= b ->
      (forall x, f x <= a * g x + b * h x) -> E f <= a * E g + b * E h.
  (** The mean of f >= 0 is at most c. As f may be unbounded, this is said of its truncations. *)
  Definition mean_within (E : expectation X) (f : X -> R) (c : R) :=
    forall s, 0 <= s -> E (fun x => Rmin 1 (s * f x)) <= s * c.
  (** Every semimetric is one. *)
  Definition is_distance (d : X * X -> R) := forall x y, 0 <= d (x, y) /\ d (x, x) = 0.
  Definition differ (z : X * X) := indicator (fst z <> snd z).
End Expectations.

(** J is a coupling of p and q. *)
Definition is_joint {X} (p q : expectation X) (J : expectation (X * X)) :=
  is_expectation J /\ forall f, is_test f -> J (fun z => f (fst z)) = p f /\ J (fun z => f (snd z)) = q f.
Definition independently {X} (p q : expectation X) : expectation (X * X) :=
  fun f => p (fun x => q (fun y => f (x, y))).

(** P draws from Y given X, and J z couples the draws given the two members of z. *)
Section HalfSteps.
  Context {X Y : Type} (P : X -> expectation Y) (J : X * X -> expectation (Y * Y)).
  Definition couples_draws := forall z, is_joint (P (fst z)) (P (snd z)) (J z).
  Definition contracts_by (d : X * X -> R) (d' : Y * Y -> R) (c : R) :=
    couples_draws /\ forall z, mean_within (J z) d' (c * d z).
  (** Copies that agree make the same draw. *)
  Definition unless_equal (z : X * X) : expectation (Y * Y) :=
    if decide (fst z = snd z) then fun f => P (fst z) (fun y => f (y, y)) else J z.
End HalfSteps.

(** The mean of f after t steps from x. *)
Fixpoint run {V H} (P_h : V -> expectation H) (P_v : H -> expectation V) t (f : V * H -> R) (x : V * H) :=
  match t with O => f x | S s => P_h (fst x) (fun h => P_v h (fun v => run P_h P_v s f (v, h))) end.

(** Two conditionals, a distance on each layer, and the three couplings that Lemma 10 assumes. *)
Record process {V H : Type} := Process {
  next_h : V -> expectation H; next_v : H -> expectation V; v_gap : V * V -> R; h_gap : H * H -> R;
  contract_h : V * V -> expectation (H * H); contract_v : H * H -> expectation (V * V);
  gamble : H * H -> expectation (V * V) }.
Arguments process : clear implicits.

Section Process.
  Context {V H : Type} (G : process V H).
  Definition is_process :=
    (forall v, is_expectation (next_h G v)) /\ (forall h, is_expectation (next_v G h))
    /\ is_distance (v_gap G) /\ is_distance (h_gap G).
  Definition hidden_contracts := contracts_by (next_h G) (contract_h G) (v_gap G) (h_gap G).
  Definition visible_contracts := contracts_by (next_v G) (contract_v G) (h_gap G) (v_gap G).
  (** Parts (i) and (ii) of Definition 9. Part (iii) is not needed. *)
  Definition gamble_admissible (eps0 delta0 M : R) := forall z, h_gap G z <= eps0 ->
    is_joint (next_v G (fst z)) (next_v G (snd z)) (gamble G z)
    /\ gamble G z differ <= delta0 /\ mean_within (gamble G z) (v_gap G) (M * gamble G z differ).

  (** The interleaved coupling gambles when the hidden layers are within eps0, and otherwise contracts.
      Its state is ((v, v'), (h, h')). *)
  Definition coupled_h := unless_equal (next_h G) (contract_h G).
  Definition coupled_v (eps0 : R) :=
    unless_equal (next_v G) (fun z => if Rle_dec (h_gap G z) eps0 then gamble G z else contract_v G z).
  Definition interleaving_is_coupling (eps0 : R) :=
    couples_draws (next_h G) coupled_h /\ couples_draws (next_v G) (coupled_v eps0).
  (** The probability that v <> v' after t steps from the law [first]. *)
  Definition still_apart (eps0 : R) (first : expectation (V * V * (H * H))) (t : nat) :=
    first (run coupled_h (coupled_v eps0) t (fun x => differ (fst x))).

  (** [events] is any family of sets of states, such as the measurable ones. *)
  Variable events : (V * H -> Prop) -> Prop.
  (** The probability of A after t steps from the law [first]. *)
  Definition chance (first : expectation (V * H)) (t : nat) (A : V * H -> Prop) :=
    first (run (next_h G) (next_v G) t (fun x => indicator (A x))).
  Definition is_stationary (p : expectation (V * H)) :=
    is_expectation p /\ forall t A, events A -> chance p t A = chance p 0 A.
  (** The total variation between that law and p. *)
  Definition variation (first p : expectation (V * H)) (t : nat) :=
    sup (fun r => exists A, events A /\ r = Rabs (chance first t A - chance p 0 A)).
End Process.

(** * Guo, Kara and Zhang's samplers, which update one variable at a time *)

(** A step of the chain, and then one of its reverse in time. Their relaxation time (5) is 1 / (1 - sigma2). *)
Definition reversiblization {T} (C : chain T) := Chain T (states C)
  (fun x y => mean (states C) (step C x) (fun z => pi C y * step C y z / pi C z)) (pi C).
Definition sigma2 {T} (C : chain T) := sqrt (lambda2 (reversiblization C)).

(** p is a law of n variables with K values each. The states are those of positive probability. *)
Section Scans.
  Variables (K n : nat) (p : layer -> R).
  Definition support := filter (fun x => if Rlt_dec 0 (p x) then true else false) (layers K n).
  (** Redraw variable i given the others. *)
  Definition update (i : nat) (x y : layer) :=
    indicator (put x i (value y i) = y) * p y / sum (range K) (fun k => p (put x i k)).
  (** Stay with probability [hold], and otherwise update a uniform variable. *)
  Definition random_update (hold : R) := Chain layer support
    (fun x y => hold * indicator (x = y) + (1 - hold) * (sum (range n) (fun i => update i x y) / INR n)) p.
  Fixpoint in_turn (order : list nat) (x y : layer) : R :=
    match order with
    | [] => indicator (x = y)
    | i :: rest => mean support (update i x) (fun z => in_turn rest z y)
    end.
  Definition scan (order : list nat) := Chain layer support (in_turn order) p.

  (** Any two variables of the part are independent given all the others. Their Definition 4 asks for more. *)
  Definition independent_part (part : list nat) := forall i j k l x,
    In i part -> In j part -> i <> j -> In k (range K) -> In l (range K) -> In x (layers K n) ->
    p x * p (put (put x i k) j l) = p (put x i k) * p (put x j l).
  Definition is_bipartite (V1 V2 : list nat) := is_law (layers K n) p /\ (1 <= n)%nat
    /\ (forall i, In i (V1 ++ V2) <-> (i < n)%nat) /\ independent_part V1 /\ independent_part V2.
End Scans.
