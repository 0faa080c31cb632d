// Imports the given modules in turn, and sends the parent what each printed or threw.
import { pathToFileURL } from "node:url";
import { format } from "node:util";

for (const path of process.argv.slice(2)) {
  const printed = [];
  console.logAs =
    (call) =>
    (...values) => {
      printed.push({ call, text: format(...values) });
    };
  console.log = console.logAs(null);
  const error = await import(pathToFileURL(path)).then(() => null, String);
  await new Promise((sent) => process.send({ path, printed, error }, sent));
}
process.disconnect();
