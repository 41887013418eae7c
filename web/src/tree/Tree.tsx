import "./tree.css";
import { useVirtualizer } from "@tanstack/react-virtual";
import { useMemo, useRef } from "react";
import { create } from "zustand";
import { useChats } from "../live/chats";
import { useYard } from "../live/store";
import { readStored, writeStored } from "../ui/storage";
import { TreeRowView } from "./TreeRowView";
import { type Folds, treeRows } from "./treeRows";

const ROW_PX = 32;

const useFolds = create<Folds>(() => readStored("folds") ?? {});
useFolds.subscribe((folds) => writeStored("folds", folds));

export function Tree() {
  const { projects } = useYard();
  const chats = useChats();
  const folds = useFolds();
  const rows = useMemo(() => treeRows(projects, chats, folds), [projects, chats, folds]);
  const scroller = useRef<HTMLElement>(null);
  const list = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_PX,
    overscan: 10,
  });
  return (
    <nav ref={scroller} className="tree" aria-label="Chats">
      <ul style={{ height: list.getTotalSize() }}>
        {list.getVirtualItems().map(({ index, start }) => {
          const row = rows[index];
          return (
            row && (
              <li key={row.key} className="tree-row" data-type={row.type} style={{ top: start, height: ROW_PX }}>
                <TreeRowView row={row} setOpen={(isOpen) => useFolds.setState({ [row.key]: isOpen })} />
              </li>
            )
          );
        })}
      </ul>
    </nav>
  );
}
