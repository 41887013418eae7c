import type { ComponentType } from "react";
import { useUnfolded } from "../ui/unfolded";

const CHARS_PER_LINE = 60;

type Props = { id: number | string; text: string; as: ComponentType<{ text: string }>; limit?: number };

/** Shows the start of a text that is long, in characters or in lines, until the reader asks for all of it. */
export function Clipped({ id, text, as: Text, limit = 6000 }: Props) {
  const [showsAll, toggle] = useUnfolded(`text-${id}`);
  const start = text
    .slice(0, limit)
    .split("\n", Math.ceil(limit / CHARS_PER_LINE))
    .join("\n");
  if (start.length >= text.trimEnd().length) return <Text text={text} />;
  return (
    <>
      <Text text={showsAll ? text : `${start}…`} />
      <button type="button" className="link-button" aria-expanded={showsAll} onClick={toggle}>
        {showsAll ? "Show less" : `Show all (${text.length.toLocaleString()} characters)`}
      </button>
    </>
  );
}
