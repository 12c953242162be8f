"use strict";

const js = require("@eslint/js");

module.exports = [
  { ignores: ["**/testdata/"] },
  js.configs.recommended,
  {
    languageOptions: { sourceType: "commonjs" },
    rules: {
      // tsc finds undefined names, and knows each environment's own.
      "no-undef": "off",
      eqeqeq: ["error", "always", { null: "ignore" }],
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  { files: ["gateway/dashboard/web/*.js", "sdk/typescript/**/*.js"], languageOptions: { sourceType: "module" } },
];
