/**
 * Ordinary differential equations, with derivatives of their solutions.
 * @module cotangent/ode
 */

import "./index.js";

export { type OdeOptions, odeint } from "../ode/odeint.js";
