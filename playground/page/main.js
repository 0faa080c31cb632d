import "./editor.js";
import "./trainer.js";
