"use strict";
// Lets import find the layer's packages. NODE_PATH does that only for require.

const Module = require("node:module");

// Node runs this file in the hooks' own thread too. Before Node 20.6 there is no register.
if (require("node:worker_threads").isMainThread) Module.register?.(`file://${__dirname}/layer-hooks.js`);
