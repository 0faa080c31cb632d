// Recovers a pendulum's stiffness and damping from noisy angles, by differentiating through its equation of motion.
import { linspace, random } from "cotangent";
import { odeint } from "cotangent/ode";
import { minimize } from "cotangent/optim";

const dtype = "float64";
const times = linspace(0, 5, 200, { dtype });

function angles({ stiffness, damping }) {
  const slope = (_, { angle, speed }) => ({
    angle: speed,
    speed: angle.sin().mul(stiffness).add(speed.mul(damping)).neg(),
  });
  return odeint(slope, { angle: 1, speed: 0 }, times).angle;
}

const noise = random.normal(random.key(0), times.shape, { dtype, std: 0.01 });
const observed = angles({ stiffness: 2.5, damping: 0.3 }).add(noise);

const loss = (params) => angles(params).sub(observed).square().mean();
const { x, value, iterations, reason } = minimize(loss, { stiffness: 1.5, damping: 1 }, { lower: 0 });
console.log(`loss ${value.toExponential(2)} after ${iterations} iterations (${reason})`);
console.log(`stiffness ${x.stiffness.item().toFixed(3)} (true 2.5)`);
console.log(`damping ${x.damping.item().toFixed(3)} (true 0.3)`);
