declare function drag(speed: number): number;
export = drag;
