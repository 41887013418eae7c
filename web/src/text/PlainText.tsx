import { TaskChip } from "../tasks/TaskChip";
import { TASK_ID_IN_TEXT } from "./taskIds";

/** Text as it was typed, but for task ids. */
export function PlainText({ text }: { text: string }) {
  // Splitting on a captured pattern leaves the ids at the odd places.
  const parts = text.split(TASK_ID_IN_TEXT);
  return (
    <div className="plain-text">
      {/* biome-ignore lint/suspicious/noArrayIndexKey: the parts of a text never change places */}
      {parts.map((part, index) => (index % 2 === 1 ? <TaskChip key={index} id={part} /> : part))}
    </div>
  );
}
