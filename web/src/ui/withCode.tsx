/** The server's messages put commands in backticks. */
export function withCode(text: string) {
  // biome-ignore lint/suspicious/noArrayIndexKey: the parts of a text never change places
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 === 1 ? <code key={index}>{part}</code> : part));
}
