// Checks style sheets against the CSS grammar, and that their variables are both set and used.
/* eslint-env node */
"use strict";

const css = require("css-tree");
const fs = require("fs");
const path = require("path");

function check(file) {
  const findings = [];
  const text = fs.readFileSync(file, "utf8");
  const folder = path.dirname(file);
  const scripts = fs.readdirSync(folder).filter(name => name.endsWith(".js"))
    .map(name => fs.readFileSync(path.join(folder, name), "utf8")).join("");
  const tree = css.parse(text, {
    positions: true,
    onParseError: error => findings.push(`${error.line}: ${error.message}`),
  });

  css.walk(tree, {
    visit: "Declaration",
    enter(node) {
      const {property, loc} = node;
      if (property.startsWith("--")) {
        if (!text.includes(`var(${property})`) && !scripts.includes(`"${property.slice(2)}"`))
          findings.push(`${loc.start.line}: ${property} is never used`);
        return;
      }

      // The grammar cannot judge a value that has variables in it.
      const variables = css.generate(node.value).match(/(?<=var\()[\w-]+/g);
      const error = variables ?
        css.lexer.checkPropertyName(property) : css.lexer.matchDeclaration(node).error;
      if (error)
        findings.push(`${loc.start.line}: ${error.message}`);
      for (const name of variables || []) {
        if (!text.includes(`${name}:`) && !scripts.includes(name))
          findings.push(`${loc.start.line}: ${name} is never set`);
      }
    },
  });
  return findings.map(finding => `${file}:${finding}`);
}

for (const finding of process.argv.slice(2).flatMap(check)) {
  console.error(finding);
  process.exitCode = 1;
}
