import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["inspector/vendor"] },
  js.configs.recommended,
  { files: ["clients/**", "throughput/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
  {
    files: ["inspector/**"],
    languageOptions: { globals: globals.browser },
    rules: {
      // State is shown as text, so nothing may parse markup.
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe"].map((property) => ({ property })),
      ],
    },
  },
];
