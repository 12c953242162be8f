"use strict";
// Resolves a package's name in the layer, unless the program has installed a copy of its own.

const LAYER = new URL("../packages/", `file://${__dirname}/`).href;
const PATH_OR_URL = /^[./#]|:/;
const IN_THE_IMAGE = /^file:\/\/\/(node_modules|usr|opt)\//;

/** @type {import("node:module").ResolveHook} */
exports.resolve = async (specifier, context, next) => {
  const { parentURL } = context;
  if (PATH_OR_URL.test(specifier) || IN_THE_IMAGE.test(parentURL ?? "")) return next(specifier, context);
  const usual = (async () => next(specifier, { ...context, parentURL }))();
  const elsewhere = await usual.then(({ url }) => IN_THE_IMAGE.test(url), notFound);
  if (!elsewhere) return usual;
  try {
    return await next(specifier, { ...context, parentURL: LAYER });
  } catch (error) {
    if (notFound(error)) return usual;
    throw error;
  }
};

/** @param {any} error */
function notFound(error) {
  return error?.code === "ERR_MODULE_NOT_FOUND";
}
