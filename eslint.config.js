import js from "@eslint/js";
import globals from "globals";

export default [
    { ignores: ["build/"] },
    js.configs.recommended,
    {
        rules: {
            eqeqeq: "error",
            "max-lines": ["error", 300],
            "no-shadow": "error",
            "no-var": "error",
            "prefer-const": "error",
        },
    },
    { files: ["viewer/**"], languageOptions: { globals: globals.browser } },
    { ignores: ["viewer/**"], languageOptions: { globals: globals.node } },
    // These hand functions to the page.
    { files: ["bench/**"], languageOptions: { globals: globals.browser } },
];
