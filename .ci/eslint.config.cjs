module.exports = [
  require("@eslint/js").configs.recommended,
  // The page's script is these files run together, so they share one scope.
  { files: ["crates/view/**/*.js"], languageOptions: { sourceType: "script", globals: require("globals").browser } },
  { files: ["tests/libraries/*.cjs", "packaging/*.cjs"], languageOptions: { globals: require("globals").node } },
];
