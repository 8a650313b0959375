// CommonJS, because that finds packages through NODE_PATH, which scripts/lint.sh sets.
const { configs } = require("@eslint/js");

module.exports = [
  configs.recommended,
  {
    rules: {
      "no-undef": "off", // tsc knows the browser's names
      eqeqeq: ["error", "always", { null: "ignore" }],
      "max-lines-per-function": ["error", 100],
      "no-console": "error",
      "no-eval": "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Users' text must stay text; use dom.js.",
        })),
      ],
    },
  },
];
