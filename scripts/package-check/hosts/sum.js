import { arange, getThreads, setThreads } from "cotangent";

/** The threads before and after a large sum, and whether that was right; or the error. */
export function sum() {
  try {
    setThreads(2);
    const before = getThreads();
    const error = arange(4e6).sin().sum().item() - (Math.sin((4e6 - 1) / 2) * Math.sin(2e6)) / Math.sin(1 / 2);
    return `${before} ${getThreads()} ${Math.abs(error) < 0.01}`;
  } catch (error) {
    return error.message;
  }
}
