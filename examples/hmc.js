// Hamiltonian Monte Carlo on the eight-schools model (Rubin, 1981), non-centred. The whole chain is one compiled call.
import { grad, jit, random, scan, stack, tensor, where, zeros } from "cotangent";

const dtype = "float64";
const effects = tensor([28, 8, -3, 7, -1, 1, 18, 12], { dtype });
const errors = tensor([15, 10, 16, 11, 9, 11, 10, 18], { dtype });
const [DRAWS, WARM_UP, LEAPS, STEP] = [6000, 1000, 16, 0.2];

/** `q` is mu, log tau, and eight standardised effects. The priors are mu ~ normal(0, 5) and tau ~ half-Cauchy(0, 5). */
function energy(q) {
  const [mu, logTau, z] = [q.slice(0), q.slice(1), q.slice([2, null])];
  const tau = logTau.exp();
  const misfit = effects.sub(z.mul(tau).add(mu)).div(errors);
  const squares = misfit.square().sum().add(z.square().sum()).add(mu.div(5).square());
  return squares.div(2).add(tau.div(5).square().log1p()).sub(logTau);
}

function leapfrog([q, p]) {
  const halfway = q.add(p.mul(STEP / 2));
  const kicked = p.sub(grad(energy)(halfway).mul(STEP));
  return [[halfway.add(kicked.mul(STEP / 2)), kicked], null];
}

function transition(q, { momentum, threshold }) {
  const total = (position, p) => energy(position).add(p.square().sum().div(2));
  const [[proposal, p]] = scan(leapfrog, [q, momentum], null, { length: LEAPS });
  const accepted = threshold.log().less(total(q, momentum).sub(total(proposal, p)));
  const next = where(accepted, proposal, q);
  return [next, stack([next.slice(0), next.slice(1).exp(), accepted])];
}

const sample = jit((key) => {
  const [first, second] = random.split(key);
  const noise = {
    momentum: random.normal(first, [DRAWS, 10], { dtype }),
    threshold: random.uniform(second, [DRAWS], { dtype }),
  };
  return scan(transition, zeros([10], { dtype }), noise)[1]
    .slice([WARM_UP, null])
    .mean(0);
});

const [mu, tau, acceptance] = sample(random.key(0)).data();
console.log(`acceptance rate ${acceptance.toFixed(2)}`);
console.log(`posterior mean of mu ${mu.toFixed(2)}`);
console.log(`posterior mean of tau ${tau.toFixed(2)}`);
