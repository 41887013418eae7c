/** The inputs that say most about a call, best first. */
const TELLING_INPUTS = [
  "command",
  "pattern",
  "file_path",
  "path",
  "url",
  "query",
  "title",
  "question",
  "summary",
  "message",
  "name",
  "description",
  "task",
];
const SUMMARY_CHARS = 200;

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** `mcp__yardarm__create_task` reads as "Create task". */
export function toolName(tool: string) {
  const words = tool.replace(/^mcp__.+?__/, "").replaceAll("_", " ");
  return words.charAt(0).toUpperCase() + words.slice(1);
}

function gist(input: unknown): string {
  if (typeof input === "string") return input;
  if (Array.isArray(input)) return input.map(gist).filter(Boolean).join(", ");
  if (typeof input !== "object" || input === null) return "";
  const fields = input as Record<string, unknown>;
  return [...TELLING_INPUTS.map((name) => fields[name]), ...Object.values(fields)].map(gist).find(Boolean) ?? "";
}

export const summarizeInput = (text: string) =>
  gist(parse(text) ?? text)
    .slice(0, SUMMARY_CHARS)
    .replace(/\s+/g, " ");

/** One field to a line, with strings unescaped so that scripts and file contents can be read. */
export function readable(text: string) {
  const value = parse(text);
  if (typeof value !== "object" || value === null) return text;
  if (Array.isArray(value)) return JSON.stringify(value, null, 2);
  const show = (field: unknown) => (typeof field === "string" ? field : JSON.stringify(field, null, 2));
  return Object.entries(value)
    .map(([name, field]) => `${name}: ${show(field)}`)
    .join("\n");
}
