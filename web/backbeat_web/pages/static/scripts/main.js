import "./navigation.js";
import "./graph.js";
import "./grid.js";
import "./log.js";
