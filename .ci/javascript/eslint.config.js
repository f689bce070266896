import js from "@eslint/js";
import globals from "globals";

/** @type {import("eslint").Linter.Config[]} */
export default [
  js.configs.recommended,
  { languageOptions: { globals: globals.browser }, rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  // Each of these is one function, which the renderer wraps in parentheses and calls.
  { files: ["**/src/browser/*.js"], languageOptions: { sourceType: "script" } },
];
