"use cotangent";

module.exports = (speed) => -0.5 * speed * Math.abs(speed);
